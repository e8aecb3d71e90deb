"""Trials that call a function."""

from collections.abc import Callable, Mapping

from ..functions import FromEnvironment, function_command
from .plan import Plan, Setting
from .spaces import Choice, placeholder, separate


def function_plan(function: Callable[..., object], parameters: Mapping[str, object], setting: Setting) -> Plan:
    arguments, spaces = separate(parameters)
    env = []
    for index, (name, space) in enumerate(spaces.items()):
        # Numbered, because a variable that is named like `sort_key` would be masked as a secret.
        variable = f"TUNE_PARAMETER_{index}"
        env.append({"name": variable, "value": placeholder(name)})
        arguments[name] = FromEnvironment(variable, space.by_label if isinstance(space, Choice) else space.type)
    command = function_command(
        function, arguments, python=setting.python, torchrun=setting.torchrun, result_metric=setting.objective
    )
    return Plan(command, spaces, env)
