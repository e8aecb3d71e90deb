"""Trials that call a function."""

from collections.abc import Callable, Mapping

from .plan import Plan, Setting
from .spaces import Choice, placeholder, separate
from .trial_job import MAX_COMMAND_BYTES

# For the command's words other than the function's.
_RESERVED_BYTES = 5_000


def function_plan(function: Callable[..., object], parameters: Mapping[str, object], setting: Setting) -> Plan:
    from ..functions import FromEnvironment, function_command  # So that report() alone needs no cloudpickle.

    arguments, spaces = separate(parameters)
    env = []
    for index, (name, space) in enumerate(spaces.items()):
        # Numbered, because a variable that is named like `sort_key` would be masked as a secret.
        variable = f"TUNE_PARAMETER_{index}"
        env.append({"name": variable, "value": placeholder(name)})
        arguments[name] = FromEnvironment(variable, space.by_label if isinstance(space, Choice) else space.type)
    command = function_command(
        function,
        arguments,
        python=setting.python,
        torchrun=setting.torchrun,
        result_metric=setting.objective,
        local=setting.local,
        max_bytes=MAX_COMMAND_BYTES - _RESERVED_BYTES,
    )
    return Plan(command, spaces, env)
