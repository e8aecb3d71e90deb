"""Turns a Python function and its arguments into a container's command."""

import base64
import inspect
import json
import zlib
from collections.abc import Callable, Mapping
from importlib import resources

from .source import PREAMBLE, FromEnvironment, definitions, literal

__all__ = ["FromEnvironment", "function_command"]

# Linux takes 128 KiB for one argument, and a job is stored several times over in objects of at most 1.5 MiB.
_WORD_BYTES = 100_000
_MAX_BYTES = 400_000

# Unpacks the files and runs the program from one, so that tracebacks show source and multiprocessing can import it.
# A local pod does so in its own directory, since one that is stopped would litter the machine's /tmp.
_UNPACK = """\
import atexit, base64, json, os, runpy, shutil, sys, tempfile, zlib
parent = os.getcwd() if "TRAINLEDGER_LAUNCH_DIR" in os.environ else None
folder, owner = tempfile.mkdtemp(prefix=".trainledger-", dir=parent), os.getpid()
atexit.register(lambda: os.getpid() == owner and shutil.rmtree(folder, True))
os.mkdir(os.path.join(folder, "trainledger"))
for name, text in json.loads(zlib.decompress(base64.urlsafe_b64decode("".join(sys.argv[1:])))).items():
    with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
        file.write(text)
del sys.argv[1:]
sys.path.append(folder)
runpy.run_path(os.path.join(folder, "trainledger_function.py"), run_name="__main__")
"""

_CALL = """

if __name__ == "__main__":
    __import__("runpy").run_path(__file__.replace("_function.py", "_call.py"))["call"](
        {name}, {arguments}, {result_metric!r}
    )
"""


def function_command(
    function: Callable[..., object],
    arguments: Mapping[str, object] | None = None,
    *,
    python: str = "python",
    torchrun: bool = False,
    result_metric: str = "result",
) -> list[str]:
    """The command that calls `function(**arguments)`, once or in each of torchrun's processes.

    Arguments are plain data, with a FromEnvironment wherever a value is only known in the pod. What rank 0 returns is
    reported: a mapping as it is, and a number as `result_metric`.

    The user's text travels in base64, out of reach of `$(NAME)`, placeholders and the local rewriting of paths. An
    Experiment joins a command's words for a shell, so give it `["sh", "-c", shlex.join(command)]`.
    """
    source, name = definitions(function)
    arguments = dict(arguments or {})
    try:
        inspect.signature(function).bind(**arguments)
        call = _CALL.format(name=name, arguments=literal(arguments), result_metric=result_metric)
    except TypeError as error:
        raise TypeError(f"the arguments do not suit {name}: {error}") from None
    package = resources.files(__package__)
    files = {
        "trainledger_function.py": PREAMBLE + source + call,
        "trainledger_call.py": (package / "call.py").read_text("utf-8"),
        # For an image without the package. An installed one comes first on the path.
        "trainledger/__init__.py": "from .reporting import report\n",
        "trainledger/reporting.py": (package / "reporting.py").read_text("utf-8"),
        "trainledger/huggingface.py": (package / "huggingface.py").read_text("utf-8"),
    }
    packed = base64.urlsafe_b64encode(zlib.compress(json.dumps(files).encode(), 9)).decode()
    if len(packed) > _MAX_BYTES:
        raise ValueError(
            f"{name} and its arguments take {len(packed)} bytes packed, and at most {_MAX_BYTES} fit in a job; "
            "let the function read its data from a file"
        )
    words = [packed[start : start + _WORD_BYTES] for start in range(0, len(packed), _WORD_BYTES)]
    launcher = [python, "-m", "torch.distributed.run", "--no-python"] if torchrun else []
    return [*launcher, python, "-u", "-c", _UNPACK, *words]
