"""Requests generated from api/openapi.yaml, valid and not, find no server error and no reply outside the document."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support.folder import Folder
from support.manifests import FOREVER, job
from support.openapi import SPEC
from support.processes import ROOT, lines_of
from support.service import Service
from support.studies import Studies, batch_job, experiment, in_order, optimization_job

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


def populate(service: Service) -> dict[str, list[dict[str, str]]]:
    """Gives the path parameters of what it has made."""
    api, studies = service.api, Studies(service.api)
    api.run(job("good", "echo step=1 total_steps=2 loss=nan; echo step=2 loss=0.5", numNodes=2))
    api.run(job("bad", "echo no such shard; exit 3"), phase="Failed")
    api.apply(job("live", f"echo loss=1; {FOREVER}", resourcesPerNode={"requests": {"cpu": "100m"}}))
    studies.run(experiment("echo loss=$x; [ $x != 2 ]", **in_order(1, 2, "nan", 3), name="done", shape=batch_job))
    api.apply(optimization_job(f"echo loss=$x; {FOREVER}", trials=4, parallel=2, pruner="median"))
    studies.running(2)
    folder = Folder(api, service.directory / "project")
    folder.write({"train.py": "open('model.pt', 'w').write('weights')"})
    folder("run", "--name", "script", "train.py")
    return {
        "jobs": [{"namespace": api.namespace, "name": view["name"]} for view in api.jobs()],
        "scripts": [{"namespace": api.namespace, "name": "script", "digest": api.job("script")["code"]}],
        "studies": [
            {"namespace": api.namespace, "name": name, "trial": trial["name"]}
            for name in ("done", "tune")
            for trial in studies.trials(name)
        ],
    }


def test_generated_requests(service: Service, tmp_path: Path) -> None:
    env = os.environ | {
        "SCHEMATHESIS_HOOKS": str(Path(__file__).parent / "programs/schemathesis_hooks.py"),
        "KNOWN_NAMES": json.dumps(populate(service)),
        "no_proxy": "127.0.0.1",
    }
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", ROOT / "api/openapi.yaml", "--url", service.url),
        *("--header", f"Authorization: Bearer {service.token}", "--checks", ",".join(CHECKS)),
        *("--phases", "examples,coverage,fuzzing", "--seed", "1", "--max-examples", "15"),
        *("--generation-database", "none", "--suppress-health-check", "all", "--max-redirects", "0"),
    ]
    # Reads go first, while there is something alive to read.
    for methods in ("--include-method", "--exclude-method"):
        done = subprocess.run([*command, methods, "GET"], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    reads = {f"GET {path}" for path, route in SPEC["paths"].items() if "get" in route}
    assert reads - set(lines_of(tmp_path / "answered")) == set()
    service.verify()
