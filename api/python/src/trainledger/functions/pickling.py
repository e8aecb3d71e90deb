"""Pickles a call with cloudpickle, so that another version of Python can load it and equal calls give equal bytes."""

import ast
import dataclasses
import functools
import importlib.util
import inspect
import io
import marshal
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, UnionType
from typing import Any, TypeVar

import cloudpickle  # type: ignore[import-untyped]

from ..manifests import name_of
from . import modules, rebuilding
from .source import Sources

_PROTOCOL = 5
_CACHED_FUNCTION = type(functools.cache(len))
_PATH = type(Path())
_DATACLASS_OPTIONS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")
_FIELD_OPTIONS = ("default", "default_factory", "init", "repr", "hash", "compare")
# Where a class stood in its cell, a cache that pickling itself fills, and what Python 3.14 evaluates annotations in.
_INCIDENTAL_ATTRIBUTES = ("__firstlineno__", "__slotnames__", "__classdictcell__")

# cloudpickle has one list for the process of the modules that it pickles by value.
_registry = threading.Lock()


@dataclasses.dataclass(frozen=True)
class FromEnvironment:
    """Stands for a value that the pod reads from a variable: as int, float or str, or as the key of a choice."""

    variable: str
    convert: type[int] | type[float] | type[str] | Mapping[str, object] = str

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuilding.from_environment, (self.variable, self.convert)


def pickled(
    function: Callable[..., object], arguments: Mapping[str, object], result_metric: str
) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """By path, the files that rebuilding.load() reads, and those of the user's modules that the call imports."""
    imported: set[str] = set()
    while True:
        with _registry, ExitStack() as registered:
            pickler = _Pickler(imported, registered)
            try:
                files = pickler.files_of((function, arguments, result_metric))
            except Exception as error:
                why = pickler.culprit(arguments) + str(error).rstrip(".")
                raise TypeError(
                    f"{name_of(function)} cannot be sent to a job: {why}; make it inside the function"
                ) from error
        sources = modules.own_files(pickler.imports)
        imported = imported | {Path(path).parts[0].removesuffix(".py") for path in sources}
        # A class must not exist twice, as a copy and in its module.
        if not imported & pickler.copied_from:
            return files, sources


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Copies the user's functions and classes, except those of the packages in `imported`."""

    def __init__(self, imported: set[str], registered: ExitStack) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, _PROTOCOL)
        self.imports: set[str] = set()
        self.copied_from: set[str] = set()
        self._imported = imported
        self._registered = registered
        self._sources = Sources()
        self._files: dict[str, bytes] = {}
        self._copies: list[Any] = []
        self._packages: dict[CodeType, str | None] = {}
        self._sets: dict[int, tuple[object, object]] = {}
        self._last: object = None

    def files_of(self, call: object) -> dict[str, bytes]:
        self.dump(rebuilding.python_version())
        self.dump(call)
        self.dump(self._definitions())
        return self._files | {rebuilding.PICKLE: self._file.getvalue()}

    def culprit(self, arguments: Mapping[str, object]) -> str:
        """Words that name the object at which pickling stopped, if it has a name."""
        scopes = [arguments, *(scope for copy in self._copies for scope in _variables_of(copy))]
        names = (name for scope in scopes for name, value in scope.items() if value is self._last)
        return f"it uses {name!r}: " if (name := next(names, None)) else ""

    def persistent_id(self, value: Any) -> object:
        """Only this hook sees sets, in which the order of text differs from one process to the next."""
        if type(value) not in (set, frozenset) or not all(type(item) is str for item in value):
            return None
        return self._sets.setdefault(id(value), (value, (len(self._sets), type(value), sorted(value))))[1]

    def reducer_override(self, value: Any) -> Any:
        self._last = value
        kind = type(value)
        if kind is CodeType:
            return self._reduce_code(value)
        if kind is FunctionType or issubclass(kind, type):
            return self._reduce_definition(value)
        if kind is _CACHED_FUNCTION and (value.__module__ == "__main__" or self._is_copied(value) or _is_local(value)):
            self._copies.append(value)
            return rebuilding.cached, (value.__wrapped__, value.cache_parameters())
        if kind is functools.cached_property:
            return rebuilding.cached_property, (value.func, value.attrname)
        if kind is TypeVar:
            self._is_copied(value)
            return _untracked(self.dispatch_table[TypeVar](value))
        # The classes of the next two have moved between versions.
        if kind is UnionType:
            return rebuilding.union_of, (value.__args__,)
        if kind is _PATH:
            return rebuilding.path_of, (str(value),)
        if isinstance(value, ModuleType) and value.__name__ in sys.modules:
            self.imports.add(value.__name__)
            return importlib.import_module, (value.__name__,)
        if kind.__module__ == "torch.storage" and hasattr(value, "_cdata"):
            return _without_address(value)
        return NotImplemented

    def _is_copied(self, value: Any) -> bool:
        """Tells cloudpickle too, which would refer to anything that the caller can import."""
        name = getattr(value, "__module__", None)
        if not isinstance(name, str) or not modules.is_own(name):
            return False
        if (package := name.partition(".")[0]) in self._imported:
            self.imports.add(name)
            return False
        self.copied_from.add(package)
        if name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            self._registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return True

    def _reduce_definition(self, value: Any) -> Any:
        is_own = self._is_copied(value) or value.__module__ == "__main__"
        reduced = super().reducer_override(value)
        if reduced is NotImplemented or len(reduced) == 2:
            return reduced
        if is_own:
            self._copies.append(value)
        if isinstance(value, FunctionType):
            self._packages[value.__code__] = value.__globals__.get("__package__")
            return reduced
        make, arguments, state, _, _, set_state = _untracked(reduced)
        for name in _INCIDENTAL_ATTRIBUTES:
            state[0].pop(name, None)
        if "__dataclass_fields__" in state[0]:
            return (
                make,
                arguments,
                _dataclass_state(value, state, set_state),
                None,
                None,
                rebuilding.set_dataclass_state,
            )
        return make, arguments, state, None, None, set_state

    def _reduce_code(self, code: CodeType) -> Any:
        source = self._sources.of(code)
        if not source:
            # The later versions of the format depend on reference counts.
            return rebuilding.code_from_bytecode, (
                code.co_qualname,
                importlib.util.MAGIC_NUMBER,
                marshal.dumps(code, 2),
            )
        statements: list[ast.AST] = [*source.imports]
        self.imports.update(modules.imported_by(statements, self._packages.get(code)))
        file = f"{len(self._files)}_{re.sub(r'[^A-Za-z0-9_]', '', code.co_name)[:60]}.py"
        self._files[f"{rebuilding.SOURCES}/{file}"] = source.text.encode()
        return rebuilding.code_from_source, (file, code.co_name, source.owner, code.co_freevars, source.flags)

    def _definitions(self) -> dict[str, object]:
        """The copies that get a name in the pod's main module. The caller's main module has the first claim."""
        named: dict[str, object] = {}
        for copy in sorted(self._copies, key=lambda copy: (_is_local(copy), copy.__module__ != "__main__")):
            name = copy.__qualname__.rpartition("<locals>.")[2]
            is_current = _is_local(copy) or getattr(sys.modules.get(copy.__module__), name, None) is copy
            if name.isidentifier() and is_current:
                named.setdefault(name, copy)
        return named


def _is_local(definition: Any) -> bool:
    return "<locals>" in getattr(definition, "__qualname__", "")


def _variables_of(definition: Any) -> Iterator[Mapping[str, object]]:
    if isinstance(definition, FunctionType):
        try:
            variables = inspect.getclosurevars(definition)
        except ValueError:  # One of them has no value yet.
            return
        yield variables.nonlocals
        yield variables.globals
    else:
        yield vars(definition)


def _untracked(reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    """Without the random id by which cloudpickle knows a class that it has loaded before."""
    make, arguments, *rest = reduced
    kept = (None if isinstance(one, str) and re.fullmatch("[0-9a-f]{32}", one) else one for one in arguments)
    return make, tuple(kept), *rest


def _without_address(storage: Any) -> Any:
    """PyTorch names a tensor's data by its address, twice and before the data."""
    load, (saved,) = storage.__reduce__()
    address = str(storage._cdata).encode()
    return load, (saved.replace(address, b"0" * len(address), 2),)


def _dataclass_state(cls: Any, state: tuple[dict[str, Any], object], set_state: object) -> object:
    attributes = state[0]
    generated = [name for name, value in attributes.items() if _is_generated(name, value)]
    for name in ("__dataclass_fields__", "__dataclass_params__", *generated):
        del attributes[name]
    fields = []
    for field in cls.__dataclass_fields__.values():
        settings = {name: getattr(field, name) for name in _FIELD_OPTIONS}
        settings = {name: value for name, value in settings.items() if value is not dataclasses.MISSING}
        # Older versions know no kw_only.
        settings |= {"metadata": dict(field.metadata)} | ({"kw_only": True} if field.kw_only is True else {})
        fields.append((field.name, field._field_type.name, field.type, settings))
    options = {name: getattr(cls.__dataclass_params__, name) for name in _DATACLASS_OPTIONS}
    return set_state, state, fields, options, generated


def _is_generated(name: str, method: object) -> bool:
    if not isinstance(method, FunctionType):
        return False
    inner = inspect.unwrap(method) if name == "__repr__" else method
    return name == "__replace__" or inner.__code__.co_qualname.startswith("__create_fn__.")
