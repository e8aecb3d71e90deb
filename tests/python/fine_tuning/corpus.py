"""Examples that a tiny model learns in a few steps."""

import itertools
import json

_ADJECTIVES = {"praise": ["good", "fine", "great"], "blame": ["bad", "poor", "awful"]}
_NOUNS = ["soup", "bread", "tea", "cake", "stew", "pie", "rice", "jam"]

REVIEWS = [
    {"text": f"the {noun} is {adjective}", "label": label}
    for noun, (label, adjectives) in itertools.product(_NOUNS, _ADJECTIVES.items())
    for adjective in adjectives
]
WORDS = sorted({word for review in REVIEWS for word in review["text"].split()})
LINES = "".join(review["text"] + "\n" for review in REVIEWS).encode()


def json_lines(rows: list[dict]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
