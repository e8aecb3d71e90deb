"""Types of command-line flags, for values as KatibClient.tune() writes them."""

import json
from argparse import ArgumentTypeError
from typing import Any


def json_object(text: str) -> dict[str, Any]:
    """Katib puts quotes around the JSON, and only its Master has a shell that takes them off."""
    if len(text) > 1 and text[0] == text[-1] == "'":
        text = text[1:-1]
    # The text may hold a token, so no message repeats it.
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise ArgumentTypeError(f"is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise ArgumentTypeError("must be a JSON object")
    return value


def count_or_none(text: str) -> int | None:
    return None if text == "None" else int(text)
