"""Recorded watch streams, and the ways in which the same updates could have arrived."""

import json
import random
from collections.abc import Callable
from pathlib import Path

from .kube import Object
from .service import run_cli

Stream = list[Object]


def parse(text: str) -> Stream:
    """The whole records so far, on one line each or indented."""
    decoder, records = json.JSONDecoder(), []
    while text := text.lstrip():
        try:
            record, end = decoder.raw_decode(text)
        except json.JSONDecodeError:
            break
        records.append(record)
        text = text[end:]
    return records


def replay(directory: Path, stream: Stream | str, *flags: object) -> list[Object]:
    file = directory / "stream.json"
    file.write_text(stream if isinstance(stream, str) else "".join(json.dumps(record) + "\n" for record in stream))
    done = run_cli(directory, "replay", file, "-o", "json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["jobs"]


def by_kind(stream: Stream) -> dict[str, Stream]:
    kinds: dict[str, Stream] = {}
    for record in stream:
        kinds.setdefault(record["object"]["kind"], []).append(record)
    return kinds


def kind_after_kind(stream: Stream) -> dict[str, Stream]:
    kinds = by_kind(stream)
    names, draw = sorted(kinds), random.Random(1)
    orders = [names, names[::-1], *(draw.sample(names, len(names)) for _ in range(30))]
    return {" ".join(order): [record for kind in order for record in kinds[kind]] for order in orders}


def interleaved(stream: Stream) -> dict[str, Stream]:
    """Each watch keeps its own order; among watches there is none."""
    arrivals = {}
    for seed in range(20):
        kinds = {kind: iter(records) for kind, records in by_kind(stream).items()}
        turns = random.Random(seed).sample(stream, len(stream))
        arrivals[f"seed {seed}"] = [next(kinds[turn["object"]["kind"]]) for turn in turns]
    return arrivals


ARRIVALS: dict[str, Callable[[Stream], dict[str, Stream]]] = {
    "plain": lambda stream: {"plain": stream},
    "each-doubled": lambda stream: {"doubled": [record for record in stream for _ in range(2)]},
    "whole-twice": lambda stream: {"twice": stream * 2},
    "kind-after-kind": kind_after_kind,
    "interleaved": interleaved,
}


def check_arrivals(directory: Path, stream: Stream, arrival: str, check: Callable[[list[Object]], None]) -> None:
    for label, variant in ARRIVALS[arrival](stream).items():
        try:
            check(replay(directory, variant))
        except AssertionError as error:
            error.add_note(f"order of arrival: {label}")
            raise
