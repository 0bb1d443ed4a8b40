"""The settings of `sampler=command` and of its presets. docs/frameworks.md explains each."""

import hashlib
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BeforeValidator, Field, create_model

from autoresearch_bench.config import (
    Count,
    NonNegative,
    OneOrMany,
    Positive,
    SamplerConfig,
    Settings,
    validate,
)
from autoresearch_bench.core import BenchError, Problem, digest
from autoresearch_bench.frameworks.forks import as_built, check_fork, fork_path, pointed_at, read_fork
from autoresearch_bench.frameworks.needs import Needs

TARGET = "autoresearch_bench.frameworks.Command"
PACKAGE = Path(__file__).parent
MAX_FILES = 10_000
MAX_FILES_MB = 256

_NPM = "npm:"
_PINNED_NPM = re.compile(rf"{_NPM}(@\w[\w.-]*/)?\w[\w.-]*@\d[\w.+-]*")

NativeAgent = Literal["claude_code", "codex", "opencode"]
"""The presets that are a binary's command line, and not a Python library."""
Preset = Literal["openevolve", "shinka", "gepa", "mini_swe_agent", NativeAgent]


def _words(command: object) -> object:
    words = shlex.split(command) if isinstance(command, str) else command
    if not words:
        raise ValueError('should say what to run, as in sampler.command="python search.py"')
    return words


def _requirement(text: str) -> str:
    if _PINNED_NPM.fullmatch(text):
        return text
    try:
        Requirement(text)
    except InvalidRequirement:
        raise ValueError("should be a requirement such as `openai==2.1.0` or `npm:NAME@1.0.0`") from None
    return text


def _check_file(path: Path, total_size: int, count: int) -> None:
    if not path.is_file():
        raise BenchError(f"`sampler.files`: {path} is a device or a pipe, which cannot be copied.")
    if total_size > MAX_FILES_MB << 20 or count > MAX_FILES:
        raise BenchError(
            f"`sampler.files` is past the limit of {MAX_FILES_MB} MB or {MAX_FILES:,} files (reached at "
            f"{path}). Grant large data with sampler.readable instead."
        )


class Command(Settings):
    """A framework's command line, with its files, requirements and limits."""

    command: Annotated[tuple[str, ...], BeforeValidator(_words)]
    files: OneOrMany[str] = ()
    readable: OneOrMany[str] = ()
    requirements: OneOrMany[Annotated[str, AfterValidator(_requirement)]] = ()
    source: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    config: dict[str, Any] = Field(default_factory=dict)
    checkpoints: bool = False
    agent: bool = False
    needs: Needs = Needs()
    allow_unconfined: bool = False
    max_cpu_s: Positive = 3600
    max_memory_mb: Count = 4096
    silence_s: Positive = 1800
    grace_s: NonNegative = 10
    departures: str | None = None
    # For presets.
    adapter: Preset | None = None
    suffixes: OneOrMany[str] = ()
    pinned: OneOrMany[Literal["random", "numpy", "uuid4"]] = ()

    def read_files(self) -> dict[str, tuple[bytes, bool]]:
        """Reads `files`, and returns by relative path the bytes and whether they are executable."""
        paths: dict[str, Path] = {}
        size = 0
        try:
            for source in map(Path, self.files):
                for path in source.rglob("*") if source.is_dir() else [source]:
                    name = path.relative_to(source.parent)
                    if {"__pycache__", ".git"} & set(name.parts) or path.is_dir():
                        continue
                    if name.as_posix() in paths:
                        raise BenchError(f"`sampler.files` holds two files named {name}. Rename one.")
                    paths[name.as_posix()] = path
                    size += path.stat().st_size
                    _check_file(path, size, len(paths))
            return {
                name: (path.read_bytes(), bool(path.stat().st_mode & 0o100))
                for name, path in sorted(paths.items())
            }
        except OSError as error:
            raise BenchError(f"`sampler.files`: cannot read {error.filename}: {error.strerror}.") from error

    @property
    def is_native_agent(self) -> bool:
        return self.adapter in get_args(NativeAgent)

    @property
    def python_requirements(self) -> list[str]:
        return [each for each in self.requirements if not each.startswith(_NPM)]

    @property
    def npm_packages(self) -> list[str]:
        return [each.removeprefix(_NPM) for each in self.requirements if each.startswith(_NPM)]

    @property
    def forks(self) -> list[Path]:
        """The checkouts and wheels on this machine that it requires."""
        return list(filter(None, map(fork_path, self.python_requirements)))

    def source_files(self) -> dict[str, bytes]:
        """Reads the files of its forks, each under its fork's name."""
        return {name: data for path in self.forks for name, data in read_fork(path).items()}

    def with_forks_built(self) -> "Command":
        """Returns a command that requires its forks as they are now, whatever is edited later."""
        built = (each if each.startswith(_NPM) else as_built(each) for each in self.requirements)
        return self.model_copy(update={"requirements": tuple(built)})

    def hash(self) -> str:
        """Hashes the user's files. `FrameworkHost.install` adds the installed code."""
        files = self.read_files().items()
        return digest({name: hashlib.sha256(data).hexdigest() for name, (data, _) in files})

    def check_problem(self, name: str | None, problem: Problem) -> None:
        """Refuses a problem in a language that the framework cannot evolve."""
        suffix = problem.evaluator.suffix
        if self.suffixes and suffix not in self.suffixes:
            raise BenchError(
                f"`{name}` cannot evolve the {suffix} programs of {problem.id}. It takes "
                f"{', '.join(self.suffixes)}. Run the two in separate sweeps."
            )


# So that a message names a setting as the user writes it.
_UnderSampler = create_model("_UnderSampler", __base__=Settings, sampler=(Command, ...))


def command_of(sampler: SamplerConfig) -> Command | None:
    """Validates a framework's settings. Returns None if they are a sampler's."""
    if sampler.target != TARGET:
        return None
    command: Command = validate(_UnderSampler, {"sampler": sampler.arguments}).sampler  # type: ignore[attr-defined]
    return command


def resolve_framework(sampler: SamplerConfig) -> SamplerConfig:
    """Makes a framework's paths absolute, so that its sweep resumes from any folder, and names a fork.

    `source` takes the place of the first requirement's version. Doing all this again changes nothing.
    """
    if (command := command_of(sampler)) is None:
        return sampler
    paths = {"files": command.files, "readable": command.readable}
    resolved: dict[str, Any] = {key: [str(_absolute(path)) for path in paths[key]] for key in paths}
    requirements = list(command.requirements)
    if command.source:
        if not requirements or requirements[0].startswith(_NPM):
            raise BenchError(
                "`sampler.source` replaces a Python package. Name it first in `sampler.requirements`."
            )
        requirements[0] = pointed_at(requirements[0], _absolute(command.source))
        resolved["source"] = str(_absolute(command.source))
    for position, requirement in enumerate(requirements):
        if not requirement.startswith(_NPM) and (path := fork_path(requirement)):
            check_fork(_absolute(path))
            requirements[position] = pointed_at(requirement, _absolute(path))
            resolved["requirements"] = requirements
    own = command.python_requirements
    is_fork = command.source or (command.adapter and own and Requirement(own[0]).url)
    if is_fork and "fork" not in (sampler.name or ""):
        resolved["name"] = f"{sampler.name}_fork"
    return sampler.model_copy(update=resolved)


def _absolute(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()
