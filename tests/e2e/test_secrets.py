"""Secrets reach pods and nothing else; values that look secret are masked."""

import base64
import stat
from pathlib import Path

from support.client import Client
from support.manifests import config_map, env, job, replicated_job, runtime, secret, to_yaml, with_job
from support.service import Service

CANARY = "canary-5d1f0c9be7a2"
ENCODED = base64.b64encode(CANARY.encode()).decode()


def everything_served(api: Client, name: str) -> str:
    paths = [api.path(name, suffix) for suffix in ("", "/timeline", "/desired", "/metrics", "/logs")]
    paths += ["/api/v1/jobs", "/api/v1/runtimes", "/api/v1/nodes", "/api/v1/events", "/metrics"]
    return "\n".join([api.request("GET", path).text for path in paths] + [api.cli("describe", name).stdout])


def test_secrets_and_tokens_reach_the_pod_and_nothing_else(service: Service, tmp_path: Path) -> None:
    api, seen = service.api, tmp_path / "seen"
    encoded = secret("encoded")
    encoded["data"] = {"WHOLE": ENCODED}
    # As kubectl leaves it.
    encoded["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": ENCODED}
    node = replicated_job(
        script=f"echo $ONE $WHOLE $1 `cat /vault/word` `cat $KUBEFLOW_TRAINER_SERVER_TOKEN` >{seen}; exit 1",
        args=["sh", "$(ONE)"],
        env=env(ONE={"secretKeyRef": {"name": "plain", "key": "word"}}),
        envFrom=[{"secretRef": {"name": "encoded"}}],
        volumeMounts=[{"name": "vault", "mountPath": "/vault"}],
        pod={"volumes": [{"name": "vault", "secret": {"secretName": "plain"}}]},
    )
    manifests = to_yaml(secret("plain", word=CANARY), encoded, *with_job(runtime(node)))
    applied = api.cli("apply", "-f", "-", "-o", "json", stdin=manifests)
    api.ended("train", "Failed")
    *values, pod_token = seen.read_text().split()
    assert values == [CANARY] * 4

    refusals = [
        api.apply(secret("bad") | fields, status=422)
        for fields in ({"data": {"word": CANARY + "!"}}, {"stringData": CANARY}, {"stringData": {"word": [CANARY]}})
    ]
    places = {
        "API": everything_served(api, "train") + applied.stdout + applied.stderr + str(refusals),
        "export": service.export(),
        "store": "".join(file.read_text("latin-1") for file in service.directory.glob("ledger.db*") if file.is_file()),
        "service log": service.log.read_text(),
    }
    for value in (CANARY, ENCODED, pod_token, service.token):
        assert [place for place, content in places.items() if value in content] == []

    def holders() -> list[Path]:
        files = [file for file in service.directory.rglob("*") if file.is_file()]
        return [file for file in files if any(value in file.read_text("latin-1") for value in (CANARY, ENCODED))]

    assert {stat.S_IMODE(file.stat().st_mode) for file in holders()} == {0o600}
    api.cli("delete", "secret", "plain", "encoded")
    assert holders() == []


def test_a_secret_in_a_command_that_cannot_start_stays_out_of_the_log(service: Service) -> None:
    variables = env(TOOL={"secretKeyRef": {"name": "plain", "key": "word"}})
    service.api.run(secret("plain", word=CANARY), job("train", ["$(TOOL)"], env=variables), phase="Failed")
    assert CANARY not in service.export() + everything_served(service.api, "train")


def test_values_with_secret_looking_names_are_masked_except_in_an_export(service: Service) -> None:
    api = service.api
    node = replicated_job(
        script="echo password=$HF_TOKEN; echo $DATABASE; echo max_tokens=512; exit 1",
        args=["sh", "--api-key", "hidden-flag", "--auth-token=hidden-pair"],
        env=env(HF_TOKEN="hidden-env", DATABASE="postgres://me:hidden-url@db/runs", TOKENIZER="visible-env"),
    )
    api.run(config_map("settings", password="hidden-map"), *with_job(runtime(node)), phase="Failed")

    served, export = everything_served(api, "train"), service.export()
    assert "hidden-" not in served
    assert "visible-env" in served
    assert api.logs("train") == "password=***\npostgres://me:***@db/runs\nmax_tokens=512\n"
    for kind in ("env", "url", "flag", "pair", "map"):
        assert f"hidden-{kind}" in export
