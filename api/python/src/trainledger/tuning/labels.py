"""A study knows a choice only as text. Its label is that text, from which the value can be had again."""

import json
import re


def label_of(value: object) -> str:
    """Plain words stay as they are, and all else is JSON."""
    if isinstance(value, str) and re.fullmatch(r"\w([\w ./+-]*\w)?", value) and value_of(value) == value:
        return value
    return inert_json(value)


def value_of(label: str) -> object:
    try:
        return json.loads(label)
    except ValueError:
        return label


def inert_json(value: object) -> str:
    """JSON without `$` and `'`, which placeholders, Kubernetes and a shell's quotes would act on."""
    return json.dumps(value, allow_nan=False).replace("$", r"\u0024").replace("'", r"\u0027")
