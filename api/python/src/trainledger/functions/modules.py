"""The user's own modules, as opposed to libraries, which the pod is expected to have."""

import ast
import functools
import importlib.util
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


def is_own(name: object) -> bool:
    """Whether that module has been imported, from a file of Python outside the libraries."""
    if not isinstance(name, str) or name == "__main__":
        return False
    return _is_own_file(name, getattr(sys.modules.get(name), "__file__", None))


def imported_by(statements: Iterable[ast.AST], package: str | None) -> Iterator[str]:
    """The names of the modules that they may import. That of `from a import b` is `a.b`, even if it is no module."""
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in statement.names)


def own_files(names: Iterable[str]) -> dict[str, bytes]:
    """By path, the source of those modules that are the user's own, and of the own modules that these import."""
    files: dict[str, bytes] = {}
    waiting, seen = list(names), set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for spec in _own_specs(name):
            is_package = spec.submodule_search_locations is not None
            path = spec.name.replace(".", "/") + ("/__init__.py" if is_package else ".py")
            if path not in files:
                files[path] = Path(str(spec.origin)).read_bytes()
                with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                    waiting += imported_by(ast.walk(ast.parse(files[path])), spec.parent)
    return dict(sorted(files.items()))


def _own_specs(name: str) -> Iterator[ModuleSpec]:
    """Of the module and the packages above it, without running any of them."""
    first, *rest = name.split(".")
    try:
        spec = None if first == "__main__" else importlib.util.find_spec(first)
    except (ImportError, ValueError):
        return
    folders = spec and spec.submodule_search_locations
    while spec:
        if spec.origin:  # A folder without __init__.py has none.
            if not _is_own_file(spec.name, spec.origin):
                return
            yield spec
        if not rest or not folders:
            return
        # By its last part alone, since the finder would look for the parent among the modules that have run.
        parent, spec = spec.name, PathFinder.find_spec(part := rest.pop(0), list(folders))
        if spec:
            spec.name = f"{parent}.{part}"
            folders = spec.submodule_search_locations and [str(Path(folder, part)) for folder in folders]


def _is_own_file(name: str, file: object) -> bool:
    if not isinstance(file, str) or not file.endswith(".py") or name.partition(".")[0] == "trainledger":
        return False
    path = Path(file).absolute()
    depth = min(name.count(".") + (path.name == "__init__.py"), len(path.parents) - 1)
    is_library = {"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )
    return not is_library and path.is_file() and not _holds_installed(path.parents[depth])


@functools.cache
def _holds_installed(folder: Path) -> bool:
    """As one that `pip install --target` has filled."""
    return any(folder.glob("*.dist-info"))
