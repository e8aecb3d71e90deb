"""Turns a Python function and its arguments into a container's command. The same call gives the same command."""

import ast
import base64
import functools
import hashlib
import inspect
import logging
import os
import pickle
import sys
import tempfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

import cloudpickle  # type: ignore[import-untyped]

from ..manifests import name_of
from ..transport import state_directory
from .pickling import pickled

# Linux takes 128 KiB for one argument, and a job is stored several times over in objects of at most 1.5 MiB.
_WORD_BYTES = 100_000
_MAX_COMMAND_BYTES = 400_000
# Every pod reads and unpacks a copy.
_MAX_FILE_BYTES = 256_000_000
_PACKAGE = Path(__file__).parent.parent

# Unpacks the files and runs the program from one, so that tracebacks show source and multiprocessing can import it.
# A local pod does so in its own directory, since one that is stopped would litter the machine's /tmp.
_UNPACK = """\
import atexit, base64, os, pathlib, pickle, runpy, shutil, sys, tempfile, zlib
if any(word.startswith("-") for word in sys.argv[2:]):
    sys.exit("trainledger: the arguments of a function cannot be changed in a rerun")
parent = os.getcwd() if "TRAINLEDGER_LAUNCH_DIR" in os.environ else None
folder, owner = tempfile.mkdtemp(prefix=".trainledger-", dir=parent), os.getpid()
atexit.register(lambda: os.getpid() == owner and shutil.rmtree(folder, True))
files = pickle.loads(zlib.decompress(base64.b64decode("".join(sys.argv[1:]) + 2 * chr(61), b"._")))
if isinstance(files, str):
    files = pickle.loads(pathlib.Path(files).read_bytes())
while files:
    name, data = files.popitem()
    pathlib.Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path(folder, name).write_bytes(data)
del sys.argv[1:], data
sys.path.append(folder)
runpy.run_path(os.path.join(folder, "trainledger_call.py"), run_name="__main__")
"""


def function_command(
    function: Callable[..., object],
    arguments: Mapping[str, object] | None = None,
    *,
    python: str = "python",
    torchrun: bool = False,
    result_metric: str = "result",
    local: bool = False,
    max_bytes: int = _MAX_COMMAND_BYTES,
) -> list[str]:
    """The command that calls `function(**arguments)`, once or in each of torchrun's processes.

    An argument is a FromEnvironment if its value is only known in the pod. What rank 0 returns is reported: a mapping
    as it is, and a number as `result_metric`. What takes over `max_bytes` goes by way of a file if the job is `local`.

    The user's text travels in base64, out of reach of `$(NAME)`, placeholders and the local rewriting of paths. An
    Experiment joins a command's words for a shell, so give it `["sh", "-c", shlex.join(command)]`.
    """
    arguments = dict(arguments or {})
    _check(function, arguments)
    own, modules = pickled(function, arguments, result_metric)
    files = _runtime() | own
    packed = _packed(modules | files, max_bytes)
    if not packed and local:
        packed = _packed(str(_kept(modules | files, name_of(function))), max_bytes)
    if not packed and modules and (packed := _packed(files, max_bytes)):
        names = ", ".join(sorted({Path(path).parts[0].removesuffix(".py") for path in modules}))
        logging.getLogger("trainledger").warning("trainledger: too large to send, so the image must have: %s", names)
    if not packed:
        raise ValueError(
            f"{name_of(function)} and what it uses take {sum(map(len, own.values())):,} bytes, and on a cluster "
            f"at most {max_bytes:,} fit in a job once packed; let the function read its data from a file"
        )
    words = [packed[start : start + _WORD_BYTES] for start in range(0, len(packed), _WORD_BYTES)]
    launcher = [python, "-m", "torch.distributed.run", "--no-python"] if torchrun else []
    return [*launcher, python, "-u", "-c", _UNPACK, *words]


def _check(function: Callable[..., object], arguments: Mapping[str, object]) -> None:
    if not callable(function):
        raise TypeError(f"{function!r:.60} cannot be sent to a job: it cannot be called")
    name, inner = name_of(function), inspect.unwrap(function)
    if inspect.iscoroutinefunction(inner) or inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise TypeError(f"{name} cannot be sent to a job: calling a coroutine or generator runs nothing")
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some that are written in C have none.
        return
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise TypeError(f"the arguments do not suit {name}: {error}") from None


def _packed(content: dict[str, bytes] | str, max_bytes: int) -> str | None:
    """None if it does not fit. It has no `-` or `=`, by which a word would pass for one of the job's parameters."""
    if isinstance(content, dict) and sum(map(len, content.values())) > 100 * max_bytes:
        return None
    packed = base64.b64encode(zlib.compress(pickle.dumps(content, 4)), b"._").decode().rstrip("=")
    return packed if len(packed) <= max_bytes else None


def _kept(files: dict[str, bytes], name: str) -> Path:
    if (size := sum(map(len, files.values()))) > _MAX_FILE_BYTES:
        raise ValueError(
            f"{name} and what it uses take {size:,} bytes, and at most {_MAX_FILE_BYTES:,} are sent to a local job; "
            "let the function read its data from a file"
        )
    data = pickle.dumps(files, 4)
    path = state_directory().absolute() / "functions" / hashlib.sha256(data).hexdigest()
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, "whole").write_bytes(data)
            os.replace(Path(folder, "whole"), path)
    return path


@functools.cache
def _runtime() -> dict[str, bytes]:
    """Under names of their own if they must match the pickle. Otherwise an installed package comes first."""
    sources = {
        "trainledger_call.py": _PACKAGE / "functions/call.py",
        "trainledger_rebuilding.py": _PACKAGE / "functions/rebuilding.py",
        "trainledger_cloudpickle.py": Path(inspect.getfile(sys.modules[cloudpickle.Pickler.__module__])),
        "trainledger/huggingface.py": _PACKAGE / "huggingface.py",
        **{f"trainledger/reporting/{path.name}": path for path in sorted(_PACKAGE.glob("reporting/*.py"))},
    }
    files = {name: _without_prose(path.read_bytes()) for name, path in sources.items()}
    return files | {"trainledger/__init__.py": b"from .reporting import flush, report\n"}


def _without_prose(source: bytes) -> bytes:
    """It is half of what every job would carry. A module's own docstring stays, since cloudpickle's is its licence."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree).encode()
