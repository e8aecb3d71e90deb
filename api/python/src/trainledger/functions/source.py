"""Finds the text of a function's code. It travels in place of bytecode, which only one version of Python can run."""

import __future__

import ast
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from .rebuilding import codes_in, compiled

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Source(NamedTuple):
    # Only the function's own, since the rest of its file or cell may hold anything.
    text: str
    # The class by whose name `__private` attributes are mangled.
    owner: str | None
    flags: int
    imports: list[ast.Import | ast.ImportFrom]


class _Place(NamedTuple):
    node: _Function
    owner: str | None
    lambdas_around: int


class _File(NamedTuple):
    lines: list[str]
    places: list[_Place]
    # What the file compiles to. None for a cell, which cannot have been edited since it ran.
    codes: set[CodeType] | None


class Sources:
    def __init__(self) -> None:
        self._files: dict[tuple[str, int], _File | None] = {}

    def of(self, code: CodeType) -> Source | None:
        """None if there is none, or if the file no longer holds the code that is running."""
        if code.co_name in ("<lambda>", "__new__") and code.co_names == ("_tuple_new",):
            cls, *fields = code.co_varnames  # namedtuple() makes this one with eval().
            names = "".join(f"{field}, " for field in fields)
            return Source(f"lambda {cls}, {names}: _tuple_new({cls}, ({names}))\n", None, 0, [])
        flags = code.co_flags & __future__.annotations.compiler_flag
        if (code.co_filename, flags) not in self._files:
            self._files[code.co_filename, flags] = _read(code.co_filename, flags)
        file = self._files[code.co_filename, flags]
        if not file or (file.codes is not None and code not in file.codes):
            return None
        places = [place for place in file.places if _starts_like(place, code)]
        if len(places) > 1:
            places = [place for place in places if _has_instructions(place.node, code)]
        if len(places) != 1:
            return None
        node, owner, _ = places[0]
        text = _text(node, file.lines)
        try:
            with warnings.catch_warnings(action="ignore"):
                compiled(text, code.co_filename, code.co_name, owner, code.co_freevars, flags)
        except (SyntaxError, ValueError):
            return None
        imports = [inner for inner in ast.walk(node) if isinstance(inner, ast.Import | ast.ImportFrom)]
        return Source(text, owner, flags, imports)


def _read(filename: str, flags: int) -> _File | None:
    lines = linecache.getlines(filename)
    entry: tuple[object, ...] = linecache.cache.get(filename, ())
    is_on_disk = len(entry) > 1 and entry[1] is not None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("".join(lines))
            codes = set(codes_in(compile(tree, filename, "exec", flags, dont_inherit=True))) if is_on_disk else None
    except (SyntaxError, ValueError):
        return None
    return _File(lines, list(_places(tree, None, 0)), codes)


def _places(parent: ast.AST, owner: str | None, lambdas: int) -> Iterator[_Place]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Function):
            yield _Place(node, owner, lambdas)
        inner_owner = node.name if isinstance(node, ast.ClassDef) else owner
        yield from _places(node, inner_owner, lambdas + isinstance(node, ast.Lambda))


def _starts_like(place: _Place, code: CodeType) -> bool:
    node = place.node
    if isinstance(node, ast.Lambda):
        is_as_deep = code.co_qualname.count("<lambda>") == place.lambdas_around + 1
        return code.co_name == "<lambda>" and node.lineno == code.co_firstlineno and is_as_deep
    first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
    return node.name == code.co_name and first_line == code.co_firstlineno


def _has_instructions(node: _Function, code: CodeType) -> bool:
    """Tells apart the lambdas of one line."""
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    return any(start < (line or 0, column or 0) < end for line, _, column, _ in code.co_positions())


def _text(node: _Function, lines: list[str]) -> str:
    if isinstance(node, ast.Lambda):
        return f"({ast.get_source_segment(''.join(lines), node)})\n"
    text = "".join(lines[node.lineno - 1 : node.end_lineno])
    # Taking the indentation away would change strings of several lines.
    return "if True:\n" + text if node.col_offset else text
