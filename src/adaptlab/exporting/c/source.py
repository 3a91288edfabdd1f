"""A Python function's syntax tree, with the comments that the parser drops."""

import ast
import builtins
import inspect
import re
import textwrap
import tokenize
from collections import ChainMap
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

from adaptlab.compiled.binding import is_ours
from adaptlab.exporting.c.scalars import Untranslatable

REFUSAL = "the rule cannot be written in C"


class Source:
    def __init__(self, function: FunctionType) -> None:
        try:
            lines, self.first_line = inspect.getsourcelines(function.__code__)
        except OSError:
            raise Untranslatable(
                f"the source of {function.__qualname__} cannot be found. "
                "Define it in a file or a notebook"
            ) from None
        if function.__name__ == "<lambda>":
            raise Untranslatable("a lambda cannot be translated. Write it with def")
        self.function, self.path = function, function.__code__.co_filename
        self.is_users = not is_ours(function)
        self.assigned = function.__code__.co_varnames
        #: What to call it in C: its own name, or if that is taken, with its class's.
        self.hints = [
            function.__name__.strip("_"),
            "_".join(function.__qualname__.split(".")[-2:]).lower(),
        ]
        self._lines = textwrap.dedent("".join(lines)).splitlines(keepends=True)
        tree = ast.parse("".join(self._lines)).body[0]
        if not isinstance(tree, ast.FunctionDef) or tree.name != function.__code__.co_name:
            raise Untranslatable(f"{self.path} has changed since it was loaded")
        self.tree, self.doc = tree, ast.get_docstring(tree) or ""
        tokens = tokenize.generate_tokens(iter(self._lines).__next__)
        self._comments = {
            token.start[0]: re.sub(r"#\s*(type:|noqa|fmt:).*", "", token.string).lstrip("# ")
            for token in tokens
            if token.type == tokenize.COMMENT
        }
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        closure = dict(zip(function.__code__.co_freevars, cells, strict=True))
        self.globals: Mapping[str, Any] = ChainMap(closure, function.__globals__, vars(builtins))

    def place_of(self, node: ast.stmt) -> tuple[str, int]:
        return self.path, self.first_line + node.lineno - 1

    def bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        """A call's arguments by name, with the defaults."""
        try:
            bound = inspect.signature(self.function, follow_wrapped=False).bind(
                *arguments, **keywords
            )
        except TypeError as error:
            raise Untranslatable(f"{self.function.__name__}: {error}") from None
        bound.apply_defaults()
        return bound.arguments

    def read_after(self, node: ast.stmt) -> tuple[set[str], set[str]]:
        """The names that are read further down, and those that are read in the loops around it."""
        statements = [each for each in ast.walk(self.tree) if isinstance(each, ast.stmt)]
        end = node.end_lineno or 0, node.end_col_offset or 0
        later = (each for each in statements if (each.lineno, each.col_offset) >= end)
        loops = (each for each in statements if isinstance(each, ast.For | ast.While))
        return _read_in(later), _read_in(each for each in loops if node in ast.walk(each))

    def remarks(self, node: ast.stmt) -> tuple[str, bool]:
        """The comments above and beside a statement, and whether a blank line sets it apart."""
        first = node.lineno
        while self._lines[first - 2].lstrip().startswith("#"):
            first -= 1
        last = node.lineno if hasattr(node, "body") else node.end_lineno or node.lineno
        comments = filter(None, map(self._comments.get, range(first, last + 1)))
        return "\n".join(comments), not self._lines[first - 2].strip()


def assigned_in(nodes: Iterable[ast.AST]) -> set[str]:
    found = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in found if isinstance(each.ctx, ast.Store)}


def _read_in(nodes: Iterable[ast.AST]) -> set[str]:
    found = [each for node in nodes for each in ast.walk(node)]
    read = [each.target for each in found if isinstance(each, ast.AugAssign)]
    read += [
        each for each in found if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)
    ]
    return {each.id for each in read if isinstance(each, ast.Name)}
