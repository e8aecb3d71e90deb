"""Wrong, hostile and oversized input is refused with its place, and changes nothing."""

import json
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.client import Client
from support.manifests import FOREVER, config_map, job, replicated_job, runtime, secret
from support.processes import BINARY, PATIENCE, SANITIZED, Cli
from support.service import Service

MEBIBYTE = 1 << 20
# A sanitizer reserves terabytes for itself, so under one these tests look only at the answers.
MEMORY_BOUND = 1 << 62 if SANITIZED else 256 * MEBIBYTE

GOOD = """\
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: train
spec:
  runtimeRef:
    name: plain
  trainer:
    numNodes: 2
    command: ["true"]
    env:
      - name: RATE
        value: "0.1"
"""

# What to replace in GOOD, with what, and the line and words of the error.
MISTAKES = {
    "misspelt field": ("numNodes", "numNode", 9, ["spec.trainer.numNode", 'did you mean "numNodes"']),
    "misspelt field in a list": ("value:", "vaule:", 13, ["spec.trainer.env[0].vaule", 'did you mean "value"']),
    "misspelt kind": ("TrainJob", "Trainjob", 2, ["kind", 'did you mean "TrainJob"']),
    "misspelt runtime": ("plain", "plian", 6, ["spec.runtimeRef", 'did you mean "plain"']),
    "wrong version": ("v1alpha1", "v1", 1, ["apiVersion", "trainer.kubeflow.org/v1alpha1"]),
    "text for a number": ("numNodes: 2", "numNodes: two", 9, ["spec.trainer.numNodes"]),
    "negative number": ("numNodes: 2", "numNodes: -1", 9, ["spec.trainer.numNodes"]),
    "huge number": ("numNodes: 2", "numNodes: 99999999999999999999", 9, ["spec.trainer.numNodes"]),
    "number for text": ('"0.1"', "0.1", 13, ["spec.trainer.env[0].value"]),
    "text for a list": ('["true"]', "train.py", 10, ["spec.trainer.command"]),
    "bad quantity": ("numNodes: 2", "resourcesPerNode: {limits: {cpu: lots}}", 9, ["resourcesPerNode.limits.cpu"]),
    "bad name": ("name: train", "name: My_Job", 4, ["metadata.name"]),
    "missing field": ("  runtimeRef:\n    name: plain\n", "", 5, ["spec.runtimeRef", "required"]),
    "repeated key": ("    env:", "    numNodes: 3\n    env:", 11, ["spec.trainer.numNodes", "twice"]),
    "tab": ("    numNodes", "\tnumNodes", 9, [" tab"]),
    "unfilled template": ("name: train", "name: {{ name }}", 4, ["template"]),
}

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
MERGE_BOMB = "a0: &a0 {x: y}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60))

HOSTILE = {
    "nested lists": (b"[" * MEBIBYTE, "nested"),
    "nested maps": (b'{"a":' * 100_000 + b"1" + b"}" * 100_000, "nested"),
    "nested blocks": (b"- " * 500_000 + b"x", "nested"),
    "alias bomb": (ALIAS_BOMB.encode(), "aliases"),
    "merge bomb": (MERGE_BOMB.encode(), "aliases"),
    "bomb of long text": (b"a: &a " + b"x" * MEBIBYTE + b"\nb: [" + b"*a," * 2000 + b"]", "aliases"),
    "alias of itself": (b"a: &a [*a]", "alias"),
    "a million values": (b"- 1\n" * 700_000, "values"),
    "invalid UTF-8": (GOOD.encode().replace(b"0.1", b"\xff\xfe"), ":13: not UTF-8"),
    "binary": (bytes(range(256)) * 64, "UTF-8"),
    "stray comma": (b",", "comma"),
    "empty": (b"", "no objects"),
}


def head(api: Client) -> int:
    return int(api.get("/api/v1/events", limit=1)["head"])


def exchange(api: Client, request: bytes) -> tuple[int, dict[str, object]]:
    """Sends what an HTTP library would not."""
    with socket.create_connection(("127.0.0.1", urlsplit(api.service.url).port or 0), PATIENCE) as connection:
        connection.sendall(request)
        header, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    return int(header.split()[1]), json.loads(body)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_by_file_line_and_field(api: Client, tmp_path: Path, mistake: str) -> None:
    old, new, line, words = MISTAKES[mistake]
    file = tmp_path / "job.yaml"
    file.write_text(GOOD.replace(old, new))
    runs = [api.cli(command, "-f", file, status=2) for command in ("render", "apply", "run")]
    unreadable = mistake in ("repeated key", "tab", "unfilled template")
    query = {"filename": str(file), "namespace": api.namespace}
    refusal = api.request(
        "POST", "/api/v1/apply", params=query, data=file.read_text(), status=400 if unreadable else 422
    )

    for message in [run.stderr for run in runs] + [refusal.json()["message"]]:
        for expected in (f"{file}:{line}: ", *words):
            assert expected in message
    assert [run.stdout for run in runs] == ["", "", ""]
    assert api.jobs() == []


def test_all_mistakes_of_all_files_are_named_at_once(api: Client, tmp_path: Path) -> None:
    (tmp_path / "a.yaml").write_text(GOOD + "---\n" + GOOD.replace("name: train", "name: b").replace("env", "evn"))
    (tmp_path / "b.yaml").write_text(GOOD.replace("name: train", "name: c").replace("command", "comand"))
    complaints = api.cli("apply", "-f", tmp_path, status=2).stderr
    assert "a.yaml:25: TrainJob b: spec.trainer.evn" in complaints
    assert "b.yaml:10: TrainJob c: spec.trainer.comand" in complaints


def test_a_refused_apply_and_a_dry_run_change_nothing(service: Service) -> None:
    api = service.api
    api.run(secret("keys", word="old"), job("done", "true"))
    api.settled("done")
    files = {file: file.read_bytes() for file in Path(f"{service.store}.d").rglob("*") if file.is_file()}
    before = head(api)
    fine = [config_map("settings", a="b"), secret("keys", word="new"), runtime(replicated_job()), job("fine", FOREVER)]

    for wrong in (
        job("misspelt", "true", numNode=2),
        job("lost", "true", runtime="missing"),
        job("done", "echo changed"),
        job("fine", "true"),
        job("huge", "true", numNodes=50_000),
        secret("undecodable") | {"data": {"word": "not base64!"}},
    ):
        assert api.apply(*fine, wrong, status=422)["details"]["causes"]
    dry = api.apply(*fine, dryRun="true")
    assert [item["action"] for item in dry["items"]] == ["created", "configured", "created", "created"]
    assert 'did you mean "dryRun"' in api.apply(*fine, dryrun="true", status=400)["message"]

    assert head(api) == before
    assert {file: file.read_bytes() for file in Path(f"{service.store}.d").rglob("*") if file.is_file()} == files


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_file_is_refused_in_bounded_memory(cli: Cli, tmp_path: Path, name: str) -> None:
    content, complaint = HOSTILE[name]
    file = tmp_path / "hostile.yaml"
    file.write_bytes(content)
    limited = ["prlimit", f"--data={MEMORY_BOUND}", str(BINARY), "render", "-f", str(file)]
    done = subprocess.run(limited, env=cli.env, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 2, done.stderr
    assert str(file) in done.stderr
    assert complaint in done.stderr
    assert len(done.stderr) < 2000


def test_an_endless_file_is_refused(cli: Cli) -> None:
    assert "/dev/zero" in cli("render", "-f", "/dev/zero", status=2).stderr


def test_hostile_requests_are_refused_in_bounded_memory(service: Service) -> None:
    api = service.api
    before = head(api)
    for content, complaint in HOSTILE.values():
        assert complaint in api.request("POST", "/api/v1/apply", data=content, status=400).json()["message"]
    as_files = {"Content-Type": "application/vnd.trainledger.files+json"}
    api.request("POST", "/api/v1/apply", data=b"[" * MEBIBYTE, headers=as_files, status=400)
    api.request("POST", "/api/v1/apply", data=b"#" * (3 * MEBIBYTE + 1), status=413)
    api.request("POST", "/api/v1/apply", data=b"#" * (5 * MEBIBYTE), status=413)
    api.request("POST", "/api/v1/apply", data=iter([b"#" * MEBIBYTE] * 5), status=413)
    api.request("GET", "/healthz", headers={"X-Padding": "x" * 20_000}, status=431)
    api.request("GET", "/healthz", headers={f"X-{number}": "x" * 100 for number in range(500)}, status=431)
    api.request("GET", "/api/v1/jobs", params={"name": "x" * 200_000}, status=431)
    api.request("GET", "/api/v1/jobs?name=%ff", status=400)

    # The answer must come without the body, which is never sent.
    announced = b"POST /api/v1/apply HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000000000\r\n\r\n"
    for request, expected in ((announced, 413), (b"\x16\x03\x01 not HTTP\r\n\r\n", 400)):
        status, body = exchange(api, request)
        assert (status, body["kind"]) == (expected, "Status")

    assert service.peak_memory() < MEMORY_BOUND
    assert head(api) == before
    api.run(job("still-works", "true"))
