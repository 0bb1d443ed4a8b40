"""Finds the samplers and problem formats that installed packages offer through entry points.

The built-ins are registered in the same way, in pyproject.toml. Only `load` imports a plug-in, so a broken
one affects only the commands that use it.
"""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

from autoresearch_bench.core import BenchError, grouped


class PluginGroup(NamedTuple):
    """An entry-point group. A name that is unknown, doubled or cannot be imported raises BenchError."""

    group: str
    noun: str
    """What messages call one of its plug-ins."""

    def names(self) -> list[str]:
        return sorted(_entries(self.group))

    def entry(self, name: str) -> EntryPoint:
        """Returns the entry point of this name, without importing it."""
        if name not in _entries(self.group):
            raise BenchError(f"There is no {self.noun} `{name}`. Choose from: {', '.join(self.names())}.")
        first, *others = _entries(self.group)[name]
        if others:
            packages = " and ".join(sorted(map(_package, [first, *others])))
            raise BenchError(
                f"The packages {packages} each offer a {self.noun} `{name}`. "
                "Uninstall the plug-in that you do not need, or rename its entry point."
            )
        return first

    def package(self, name: str) -> str:
        """Returns the name of the installed package that offers the plug-in."""
        return _package(self.entry(name))

    def load(self, name: str) -> Any:
        """Imports the plug-in and returns the object that its entry point names."""
        entry = self.entry(name)
        try:
            return entry.load()
        except (Exception, SystemExit) as error:
            raise self.error(name, f"{type(error).__name__}: {error}") from error

    def error(self, name: str, cause: str) -> BenchError:
        """Builds the error for a plug-in that cannot be used."""
        return BenchError(
            f"The {self.noun} `{name}` ({self.entry(name).value}) of the package {self.package(name)} "
            f"cannot be loaded: {cause.rstrip('.')}. Repair or uninstall that package."
        )


SAMPLERS = PluginGroup("autoresearch_bench.samplers", "sampler")
PROBLEM_FORMATS = PluginGroup("autoresearch_bench.problem_formats", "problem format")


@cache
def _entries(group: str) -> dict[str, list[EntryPoint]]:
    return grouped(entry_points(group=group), lambda entry: entry.name)


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module
