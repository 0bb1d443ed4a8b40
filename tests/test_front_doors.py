"""A package imports another only through its front door, and each door opens."""

import ast
import importlib
from pathlib import Path

import pytest

import autoresearch_bench

SOURCE = Path(autoresearch_bench.__file__).parent


def packages_with(name):
    return [".".join(file.parent.relative_to(SOURCE.parent).parts) for file in sorted(SOURCE.rglob(name))]


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield node.module or ""
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_import_reaches_into_another_package():
    packages = packages_with("__init__.py")
    reaching = [
        f"{file.relative_to(SOURCE)} imports {module}"
        for file in SOURCE.rglob("*.py")
        for module in imported_modules(file)
        if module.startswith("autoresearch_bench.")
        and module.count(".") > 1
        and module.split(".")[1] != file.relative_to(SOURCE).parts[0]
        and module not in packages
    ]
    assert reaching == []


@pytest.mark.parametrize("door", packages_with("__init__.pyi"))
def test_a_lazy_door_has_every_name_that_it_offers(door):
    package = importlib.import_module(door)
    assert [name for name in package.__all__ if not hasattr(package, name)] == []
