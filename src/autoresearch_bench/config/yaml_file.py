"""Reads YAML strictly, and records the line of each key for error messages."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from autoresearch_bench.config.text import read_text
from autoresearch_bench.core import BenchError

MAX_YAML_MB = 1
MAX_DEPTH = 50
MAX_VALUES = 200_000

KeyPath = tuple[str | int, ...]

_ODD_SPACE = re.compile(r"(-|[\w.]+:)?[^\S\t\n ]")
"""A no-break or wide space where YAML needs a plain one: as an indent, or after a dash or a key."""


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: dict[str, Any]
    lines: dict[KeyPath, int]

    def locate(self, key: KeyPath) -> str:
        """Returns `file, line N` for the key, or for the nearest key above it that the file has."""
        while key and key not in self.lines:
            key = key[:-1]
        return f"{self.path}, line {self.lines[key]}" if key else str(self.path)


class _Loader(yaml.SafeLoader):
    """Reads numbers as people mean them. YAML 1.1 takes `1e-3` for text and `010` for eight."""

    def construct_decimal(self, node: yaml.ScalarNode) -> int:
        return int(node.value) if node.value.lstrip("+-").isdigit() else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_yaml(path: Path) -> YamlFile:
    """Reads a file of `key: value` settings. An empty file has none."""
    text = read_text(path, MAX_YAML_MB)
    lines: dict[KeyPath, int] = {}
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return YamlFile(path, {}, lines)
        _refuse_odd_space(root, path)
        _index(root, (), lines, path)
        data = loader.construct_document(root)
    except RecursionError:
        raise BenchError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels.") from None
    except yaml.MarkedYAMLError as error:
        raise BenchError(_describe_syntax_error(error, text, path)) from error
    except (yaml.YAMLError, ValueError) as error:
        raise BenchError(f"{path} is not valid YAML: {str(error).splitlines()[0]}.") from error
    if not isinstance(data, dict):
        raise BenchError(f"{path}, line {root.start_mark.line + 1}: expected `key: value` lines.")
    return YamlFile(path, data, lines)


def _index(node: yaml.Node, at: KeyPath, lines: dict[KeyPath, int], path: Path) -> None:
    """Records each key's line. Aliases are followed, so that the limits hold for the expanded data."""
    if len(at) > MAX_DEPTH or len(lines) > MAX_VALUES:
        raise BenchError(
            f"{path}, line {node.start_mark.line + 1}: the file expands past the limit of {MAX_VALUES:,} "
            f"values or {MAX_DEPTH} levels. Look for an alias that repeats itself."
        )
    children: list[tuple[str | int, yaml.Node, yaml.Node]] = []
    if isinstance(node, yaml.MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(position, item, item) for position, item in enumerate(node.value)]
    for name, start, child in children:
        key, line = (*at, name), start.start_mark.line + 1
        if key in lines:
            raise BenchError(f"{path}, line {line}: `{name}` is already set on line {lines[key]}. Keep one.")
        lines[key] = line
        _refuse_odd_space(start, path)
        if child.start_mark.line > start.start_mark.line:
            _refuse_odd_space(child, path)
        _index(child, key, lines, path)


def _refuse_odd_space(node: yaml.Node, path: Path) -> None:
    """Refuses unquoted text that was meant as a key or a list item, and that YAML reads without an error."""
    if isinstance(node, yaml.ScalarNode) and not node.style and _ODD_SPACE.match(node.value):
        raise BenchError(_odd_space_message(path, node.start_mark.line + 1))


def _odd_space_message(path: Path, line: int) -> str:
    return f"{path}, line {line}: YAML takes a non-breaking or wide space for text. Use a plain one."


def _describe_syntax_error(error: yaml.MarkedYAMLError, text: str, path: Path) -> str:
    mark = error.problem_mark or error.context_mark
    line = mark.line if mark else 0
    if text[mark.index if mark else 0 :].startswith("\t"):
        return f"{path}, line {line + 1}: YAML allows no tab here. Use spaces."
    for number, content in enumerate(text.split("\n")[: line + 1], 1):
        if number >= line and re.search(r"(^ *|[:-])[^\S\t ]", content):
            return _odd_space_message(path, number)
    cause = ", ".join(part for part in (error.context, error.problem) if part)
    return f"{path}, line {line + 1}: not valid YAML: {cause}."
