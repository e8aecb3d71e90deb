"""Rebuilds what pickling.py took apart, and calls it. This runs in the pod, whose Python may be of another version."""

from __future__ import annotations

import ast
import dataclasses
import functools
import importlib.util
import marshal
import os
import pickle
import sys
import traceback
import typing
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import IO, Any

PICKLE = "trainledger_function.pickle"
SOURCES = "trainledger_sources"
_SHIPPED_AS = {
    "cloudpickle.cloudpickle": "trainledger_cloudpickle",
    "trainledger.functions.rebuilding": "trainledger_rebuilding",
}
# torchrun's comes first, since it counts processes and the others count pods.
_RANK_VARIABLES = ("RANK", "JAX_PROCESS_ID", "PROCESS_ID", "JOB_COMPLETION_INDEX")


def run(main: dict[str, Any]) -> None:
    from trainledger import report

    function, arguments, result_metric = load(main)
    try:
        result = function(**arguments)
    except Exception as error:
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        if "jax" in sys.modules:
            os._exit(1)  # JAX would wait five minutes at exit for the other ranks.
        sys.exit(1)
    rank = next((os.environ[name] for name in _RANK_VARIABLES if name in os.environ), "0")
    if rank == "0" and result is not None:
        report(result if isinstance(result, Mapping) else {result_metric: result})


def load(main: dict[str, Any]) -> tuple[Callable[..., object], dict[str, object], str]:
    with Path(__file__).with_name(PICKLE).open("rb") as file:
        unpickler = _Unpickler(file)
        sent_from = unpickler.load()
        try:
            function, arguments, result_metric = unpickler.load()
            definitions = unpickler.load()
        except Exception as error:
            traceback.print_exc()
            sys.exit(
                f"trainledger: the function was sent from Python {sent_from} and cannot be loaded here, in Python "
                f"{python_version()}: {type(error).__name__}: {error}"
            )
    for name, definition in definitions.items():
        definition.__module__, definition.__qualname__ = "__main__", name
        main[name] = definition
    return function, arguments, result_metric


def python_version() -> str:
    return f"{sys.version_info[0]}.{sys.version_info[1]}"


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._sets: dict[int, object] = {}

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_SHIPPED_AS.get(module, module), name)

    def persistent_load(self, sorted_set: Any) -> object:
        number, kind, items = sorted_set
        return self._sets.setdefault(number, kind(items))


def compiled(text: str, filename: str, name: str, owner: str | None, free: tuple[str, ...], flags: int) -> CodeType:
    """The code of the def or lambda in `text`, as it was in the class `owner` and among the variables `free`."""
    statement = ast.parse(text, filename).body[0]
    scope: Any = ast.parse(f"def scope({', '.join(free)}): pass").body[0]
    scope.name = "<scope>"
    # A def would otherwise make its own name a variable of this scope.
    scope.body = [statement] if name in free else [ast.Global([name]), statement]
    if owner:
        around: Any = ast.parse(f"class {owner}: pass").body[0]
        around.body, scope = [scope], around
    module = compile(ast.fix_missing_locations(ast.Module([scope], [])), filename, "exec", flags, dont_inherit=True)
    inside = next(code for code in codes_in(module) if code.co_name == "<scope>")
    code = next(code for code in codes_in(inside) if code.co_name == name)
    if code.co_freevars != free:
        raise ValueError(f"{name} has other free variables when it is compiled again")
    return code


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The last first, since a function's code comes after that of any lambda in its defaults."""
    for constant in reversed(code.co_consts):
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_in(constant)


def code_from_source(file: str, name: str, owner: str | None, free: tuple[str, ...], flags: int) -> CodeType:
    path = Path(__file__).with_name(SOURCES) / file
    return compiled(path.read_text("utf-8"), str(path), name, owner, free, flags)


def code_from_bytecode(name: str, magic: bytes, bytecode: bytes) -> CodeType:
    if magic != importlib.util.MAGIC_NUMBER:
        raise ValueError(
            f"Python had no source for {name}, and its bytecode suits only that version; "
            "define it in a cell or a saved file, or use an image with the same Python"
        )
    return typing.cast(CodeType, marshal.loads(bytecode))


def from_environment(variable: str, convert: Any) -> object:
    text = os.environ[variable]
    return convert[text] if isinstance(convert, Mapping) else convert(text)


def union_of(members: tuple[object, ...]) -> object:
    return typing.Union[members]  # noqa: UP007, since an image's Python may be older than ours.


def path_of(text: str) -> Path:
    return Path(text)


def cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def cached_property(function: Callable[..., object], name: str) -> object:
    rebuilt = functools.cached_property(function)
    rebuilt.attrname = name
    return rebuilt


def set_dataclass_state(cls: type, state: Any) -> None:
    """The methods that @dataclass writes have no source, so this Python writes them again, for a twin of the class."""
    set_state, class_state, fields, options, generated = state
    set_state(cls, class_state)
    kinds = {"_FIELD": object, "_FIELD_CLASSVAR": typing.ClassVar, "_FIELD_INITVAR": dataclasses.InitVar}
    twin: Any = dataclasses.make_dataclass(
        cls.__name__,
        [(name, kinds[kind], dataclasses.field(**settings)) for name, kind, _, settings in fields],
        namespace={"__post_init__": None} if hasattr(cls, "__post_init__") else {},
        **options,
    )
    for name, kind, annotation, settings in fields:
        twin.__dataclass_fields__[name].type = annotation
        if kind == "_FIELD" and "default" in settings and not hasattr(cls, name):
            setattr(cls, name, settings["default"])  # A class with slots has lost them on the way.
    for name in ("__dataclass_fields__", "__dataclass_params__", *generated):
        if name in vars(twin):
            setattr(cls, name, vars(twin)[name])
            for cell in getattr(vars(twin)[name], "__closure__", None) or ():
                if cell.cell_contents is twin:
                    cell.cell_contents = cls
