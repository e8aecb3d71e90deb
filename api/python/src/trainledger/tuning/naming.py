"""Which study a call of tune() means when its name is in use."""

import hashlib
import itertools
import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from ..client import Client
from ..errors import NotFound
from ..views import Study

CALL_LABEL = "trainledger/call"
_MAX_NAME_LENGTH = 40
# A study may be given other ones as it goes.
_COUNTS = ("maxTrialCount", "parallelTrialCount", "maxFailedTrialCount")


def call_digest(annotations: Mapping[str, str], spec: Mapping[str, Any]) -> str:
    fixed = {name: value for name, value in spec.items() if name not in _COUNTS}
    return hashlib.sha256(json.dumps([annotations, fixed], sort_keys=True).encode()).hexdigest()[:32]


def name_for(client: Client, wanted: str, digest: str) -> tuple[str, Study | None]:
    """Of `wanted`, `wanted-2` and so on, the one whose study the same call made, or else the next, with no study.

    One that failed is passed over, since the fix may lie outside the call.
    """
    earlier: list[Study] = []
    for number in itertools.count(1):
        suffix = f"-{number}"
        name = wanted if number == 1 else wanted[: _MAX_NAME_LENGTH - len(suffix)].rstrip("-") + suffix
        try:
            study = client.study(name)
        except NotFound:
            break
        if not study["deleted"] and study["phase"] != "Failed" and study["labels"].get(CALL_LABEL) == digest:
            return name, study
        earlier.append(study)
    if earlier and all(study["deleted"] for study in earlier) and earlier[0]["finishedAt"]:
        return wanted, None
    _explain(name, [study for study in earlier if not study["deleted"]])
    return name, None


def _explain(name: str, earlier: Sequence[Study]) -> None:
    if not earlier:
        return
    why = "failed" if earlier[-1]["phase"] == "Failed" else "came from another call"
    running = ", ".join(study["name"] for study in earlier if not study["finishedAt"])
    logging.getLogger("trainledger").warning(
        "trainledger: study %s %s, so this is the new study %s%s",
        earlier[-1]["name"],
        why,
        name,
        f"; still running, until deleted: {running}" if running else "",
    )
