"""Turns JSON, perhaps written for another version of a library, into the fields of its dataclass."""

import dataclasses
import difflib
import re
from collections.abc import Mapping
from typing import Any

from .errors import BadInput


def fields_for(cls: Any, given: Mapping[str, Any], *, strict: bool) -> dict[str, Any]:
    """Nulls are left out, and text is cast. An unknown field is an error if `strict`, else named and left out."""
    known = {field.name: field for field in dataclasses.fields(cls) if field.init}
    unknown = sorted(name for name, value in given.items() if name not in known and value is not None)
    if unknown and strict:
        close = difflib.get_close_matches(unknown[0], known, 1)
        raise BadInput(
            f"{cls.__name__} has no field {unknown[0]!r}" + (f"; did you mean {close[0]!r}?" if close else "")
        )
    if unknown:
        print(f"Ignoring fields that this {cls.__name__} lacks: {', '.join(unknown)}", flush=True)
    return {name: _cast(known[name], value) for name, value in given.items() if name in known and value is not None}


def _cast(field: dataclasses.Field[Any], value: Any) -> Any:
    """Goes by the annotation, since a default such as None or `logging_steps=500` does not tell the type."""
    annotation = re.sub(r"\b(list|dict|tuple|Literal)\[[^\]]*\]", r"\1", str(field.type))
    types = set(re.findall(r"\w+", annotation))
    takes_text = bool(types & {"str", "Literal"})
    if isinstance(value, str) and "bool" in types and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if takes_text or isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    if not types & {"int", "float"}:
        if "bool" in types:
            raise BadInput(f"{field.name} must be true or false, not {value!r}")
        return value
    try:
        number = int(value) if re.fullmatch(r"[+-]?\d+", str(value)) else float(value)
    except ValueError:
        raise BadInput(f"{field.name} must be a number, not {value!r}") from None
    # lora_alpha is annotated as int, but only scales.
    if "float" in types or field.name == "lora_alpha":
        return number
    if not float(number).is_integer():
        raise BadInput(f"{field.name} must be a whole number, not {value!r}")
    return int(number)
