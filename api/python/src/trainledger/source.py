"""Writes a Python function, what it refers to and plain values as the source of a program."""

import ast
import builtins
import inspect
import math
import symtable
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

# With this, what only annotations name need not exist in the pod.
PREAMBLE = "from __future__ import annotations\n"


@dataclass(frozen=True)
class FromEnvironment:
    """Stands for a value that the pod reads from a variable: as int, float or str, or as the key of a choice."""

    variable: str
    convert: type[int] | type[float] | type[str] | Mapping[str, object] = str


def literal(value: object) -> str:
    """An expression that gives the value. Raises TypeError for what is not plain data."""
    if isinstance(value, FromEnvironment):
        text = f"__import__('os').environ[{value.variable!r}]"
        if isinstance(value.convert, Mapping):
            return f"{literal(dict(value.convert))}[{text}]"
        return f"__import__('builtins').{value.convert.__name__}({text})"
    if isinstance(value, float):
        return float.__repr__(value) if math.isfinite(value) else f"__import__('builtins').float('{float(value)}')"
    if value is None or type(value) in (bool, int, str, bytes):
        return repr(value)
    if isinstance(value, PurePath):
        return f"__import__('pathlib').Path({str(value)!r})"
    if type(value) is dict:
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if type(value) is list:
        return "[" + ", ".join(map(literal, value)) + "]"
    if type(value) is tuple:
        return "(" + "".join(f"{literal(item)}, " for item in value) + ")"
    if type(value) is set:
        return "{*[" + ", ".join(sorted(map(literal, value))) + "]}"
    raise TypeError(f"a {type(value).__name__} is not plain data (numbers, text, bytes, paths, and containers of them)")


def definitions(function: Callable[..., object]) -> tuple[str, str]:
    """Statements that define the function and all that it refers to, and the name that it has in them."""
    original = inspect.unwrap(function)
    if not inspect.isfunction(original) or original.__name__ == "<lambda>":
        raise TypeError(f"{function!r} cannot be sent to a job: it must be a function that was written with def")
    if inspect.iscoroutinefunction(original) or inspect.isgeneratorfunction(original):
        raise TypeError(f"{original.__name__} cannot be sent to a job: calling a coroutine or generator runs nothing")
    program = _Program()
    program.bind(original.__name__, function)
    return "\n\n".join(program.statements) + "\n", original.__name__


class _Program:
    def __init__(self) -> None:
        self.statements: list[str] = []
        self._bound: dict[str, object] = {}

    def bind(self, name: str, value: Any, user: str | None = None) -> None:
        if name in self._bound:
            if self._bound[name] is not value:
                raise TypeError(f"{user} cannot be sent to a job: {name!r} means two things in the code that it uses")
            return
        self._bound[name] = value
        if isinstance(value, ModuleType):
            self.statements.append(f"import {value.__name__} as {name}")
        elif user and (origin := _library_origin(value)):
            self.statements.append(f"from {origin[0]} import {origin[1]} as {name}")
        elif inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value)):
            self._define(name, inspect.unwrap(value), wrapped=hasattr(value, "__wrapped__"))
        else:
            try:
                self.statements.append(f"{name} = {literal(value)}")
            except TypeError as error:
                raise TypeError(
                    f"{user} cannot be sent to a job: it uses {name!r}, and {error}; make it inside the function"
                ) from None

    def _define(self, name: str, value: Any, wrapped: bool) -> None:
        if value.__name__ == "<lambda>":
            raise TypeError(f"{name} cannot be sent to a job: write it with def, not as a lambda")
        try:
            text = inspect.getsource(value)
        except (OSError, TypeError):
            raise TypeError(f"{name} cannot be sent to a job: Python has no source for it; put it in a file") from None
        if wrapped and not text.lstrip().startswith("@"):
            raise TypeError(f"{name} cannot be sent to a job: it was wrapped after its def; use a decorator")
        if text[0].isspace():
            text = "if True:\n" + text  # Taking the indentation away would change strings of several lines.
        scope = _scope_of(value)
        try:
            table = symtable.symtable(PREAMBLE + text, name, "exec")
        except SyntaxError as error:
            raise TypeError(f"{name} cannot be sent to a job: {error.msg}") from None
        for symbol in table.get_symbols():
            # Defaults and decorators may name an outer function's variables, of which Python keeps no record.
            if not symbol.is_local() and symbol.get_name() not in scope.keys() | vars(builtins).keys():
                raise TypeError(f"{name} cannot be sent to a job: its header uses the local {symbol.get_name()!r}")
        for other in sorted(set(_global_names(table))):
            if other in scope and other != value.__name__ and not other.startswith("__"):
                self.bind(other, scope[other], name)
        self.statements += [f"__import__({module!r})" for module in sorted(set(_submodules(text, scope)))]
        self.statements.append(text.rstrip("\n"))
        if name != value.__name__:
            self.statements.append(f"{name} = {value.__name__}")


def _scope_of(value: Any) -> dict[str, Any]:
    if inspect.isclass(value):
        return vars(sys.modules[value.__module__])
    cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
    return dict(value.__globals__) | {name: cell.cell_contents for name, cell in cells}


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for child in table.get_children():
        yield from _global_names(child)


def _submodules(text: str, scope: Mapping[str, object]) -> Iterator[str]:
    """Those that `import a.b` made reachable as `a.b`, which `import a` alone would not."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            module = scope.get(first)
            if isinstance(module, ModuleType) and f"{module.__name__}.{rest}" in sys.modules:
                yield f"{module.__name__}.{rest}"


def _library_origin(value: object) -> tuple[str, str] | None:
    """The module and name by which the pod can import it, unless it is the user's own code."""
    module_name = getattr(value, "__module__", None) or type(getattr(value, "__self__", None)).__module__
    name = getattr(value, "__name__", None)
    module = sys.modules.get(module_name)
    if not isinstance(name, str) or module_name == "__main__" or getattr(module, name, None) is not value:
        return None
    file = Path(getattr(module, "__file__", None) or sysconfig.get_path("stdlib"))
    installed = "site-packages" in file.parts or "dist-packages" in file.parts
    if installed or file.is_relative_to(sysconfig.get_path("stdlib")) or module_name.split(".")[0] == __package__:
        return module_name, name
    return None
