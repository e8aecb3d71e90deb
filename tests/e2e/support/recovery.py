"""Builds jobs that recover, and reads what was decided about them."""

from .client import Client, View
from .manifests import Manifest

ATTEMPT = "$TRAINLEDGER_ATTEMPT"
DIE = "kill -9 $$"
EVICT = "kill $PPID; exec sleep 600"  # A container's parent is its supervisor.


def annotated(manifest: Manifest, **annotations: object) -> Manifest:
    named = {"trainledger/" + key.replace("_", "-"): str(value) for key, value in annotations.items()}
    metadata = manifest["metadata"]
    return manifest | {"metadata": metadata | {"annotations": metadata.get("annotations", {}) | named}}


def recovering(manifest: Manifest, **annotations: object) -> Manifest:
    return annotated(manifest, recovery="true", **annotations)


def in_attempt(number: int, script: str) -> str:
    return f'if [ "{ATTEMPT}" = {number} ]; then {script}; fi'


def told(api: Client, name: str, reason: str) -> list[str]:
    """The timeline's messages that have this reason."""
    return [item["message"] for item in api.get(api.path(name, "/timeline"))["items"] if item["reason"] == reason]


def of_attempts(job: View, field: str) -> list[object]:
    return [attempt.get(field) for attempt in job["attempts"]]
