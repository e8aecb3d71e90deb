"""Calls a user's function in a pod. function_command() ships this file there."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable, Mapping

from trainledger import report

# torchrun's comes first, since it counts processes and the others count pods.
_RANK_VARIABLES = ("RANK", "JAX_PROCESS_ID", "PROCESS_ID", "JOB_COMPLETION_INDEX")


def call(function: Callable[..., object], arguments: Mapping[str, object], result_metric: str) -> None:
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
