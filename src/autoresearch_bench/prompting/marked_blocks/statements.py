"""Finds the names that a top-level Python statement binds and reads, which tell where it may stand."""

import ast
from collections.abc import Iterator
from functools import cached_property

from autoresearch_bench.core import parse
from autoresearch_bench.prompting.python_source import Source

MAIN_GUARD = "__main__"
_LITERAL = "literal"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCOPES = (*_FUNCTIONS, ast.ClassDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Statement:
    """One top-level statement. Broken code is read only roughly, since it fails wherever it stands."""

    def __init__(self, source: Source) -> None:
        self.source, self.text = source, source.text

    @cached_property
    def _tree(self) -> ast.Module | None:
        return parse(self.text)

    @property
    def is_comment(self) -> bool:
        return not self.source.code.strip()

    @property
    def is_filler(self) -> bool:
        """Whether it is a docstring, `...`, or a line of prose."""
        return self.key == _LITERAL or (not self.source.names and self._tree is None)

    @property
    def is_future_import(self) -> bool:
        return self.text.startswith("from __future__ ")

    @property
    def is_import(self) -> bool:
        return self.text.startswith(("import ", "from "))

    @cached_property
    def key(self) -> str:
        """A key that is equal for two copies, whatever their layout and comments."""
        if self.text.startswith("if __name__"):
            return MAIN_GUARD
        if self.text.startswith(("def ", "class ", "@")):  # Most of a program, and slow to parse.
            return self.source.tokens
        match self._tree:
            case ast.Module(body=[ast.Expr(value=ast.Constant())]):
                return _LITERAL
        return self.source.tokens

    @cached_property
    def imports(self) -> dict[str, str]:
        """Each imported name, with what it stands for. Those under `try` or `if` are among them."""
        found: dict[str, str] = {}
        for node in self._nodes(nested_scopes=False):
            if isinstance(node, ast.ImportFrom):
                found |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    package = alias.name.partition(".")[0]
                    found[alias.asname or package] = alias.name if alias.asname else package
        return found

    @cached_property
    def binds(self) -> set[str]:
        """The global names that it sets or deletes, with `*` for an import of everything."""
        names = {*self.imports} if self._tree else set(self.source.names)
        for node in self._nodes(nested_scopes=False):
            if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                names.add(node.name)
            elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                names.add(node.id)
        return names

    @cached_property
    def reads(self) -> set[str]:
        """The names that it reads while the file is loaded."""
        names = (node for node in self._nodes(nested_scopes=True) if isinstance(node, ast.Name))
        return {name.id for name in names if isinstance(name.ctx, ast.Load)}

    def _nodes(self, nested_scopes: bool) -> Iterator[ast.AST]:
        """Walks the nodes outside function bodies, with or without classes, lambdas and comprehensions."""
        waiting: list[ast.AST] = [self._tree] if self._tree else []
        while waiting:
            yield (node := waiting.pop())
            if nested_scopes and isinstance(node, _FUNCTIONS):
                waiting += filter(None, [node.args, node.returns, *node.decorator_list])
            elif nested_scopes or not isinstance(node, _SCOPES):
                waiting += ast.iter_child_nodes(node)


def statements_of(text: str) -> list[Statement]:
    """Splits code into its top-level statements and comment lines, which join to the whole text."""
    return [Statement(source) for source in Source(text).statements]
