"""The chart with PostgreSQL, several replicas and retention."""

import pytest

from . import accounts
from .kube import Object

POSTGRES = {"postgres": {"existingSecret": "database"}}
CERTIFICATE = {"tls": {"existingSecret": "given"}}
SEVERAL = CERTIFICATE | {"replicas": 2, "postgres": {"existingSecret": "database", "urlKey": "uri", "caSecret": "ca"}}


def render(values: Object, namespace: str = "system") -> dict[str, Object]:
    return {obj["kind"]: obj for obj in accounts.render_chart("trainledger", namespace, values)}


def pod_of(objects: dict[str, Object]) -> Object:
    return objects["Deployment"]["spec"]["template"]["spec"]


def test_several_replicas_share_a_database_and_need_no_volume(kube, namespace):
    objects = render(SEVERAL, namespace)
    assert "PersistentVolumeClaim" not in objects

    def admitted(kind: str) -> Object:
        path = f"/apis/{objects[kind]['apiVersion']}/namespaces/{namespace}/{kind.lower()}s"
        return kube.call("POST", path, objects[kind], dryRun="All", fieldValidation="Strict")["spec"]

    deployment, budget = admitted("Deployment"), admitted("PodDisruptionBudget")
    assert (deployment["replicas"], deployment["strategy"]["type"]) == (2, "RollingUpdate")
    assert (budget["maxUnavailable"], budget["selector"]) == (1, deployment["selector"])
    assert not objects["Service"]["spec"]["publishNotReadyAddresses"]

    (container,) = pod_of(objects)["containers"]
    assert {"--store=$(STORE_URL)", "--advertise=$(POD_IP)"} <= set(container["args"])
    env = {item["name"]: item.get("value") or item["valueFrom"] for item in container["env"]}
    assert env["POD_IP"] == {"fieldRef": {"fieldPath": "status.podIP"}}
    assert env["STORE_URL"] == {"secretKeyRef": {"name": "database", "key": "uri"}}
    assert env["PGPASSWORD"] == {"secretKeyRef": {"name": "database", "key": "password", "optional": True}}
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert (env["PGSSLMODE"], env["PGSSLROOTCERT"]) == ("verify-full", f"{mounts['postgres-ca']}/ca.crt")


@pytest.mark.parametrize("values", [{}, POSTGRES, CERTIFICATE], ids=["neither", "database", "certificate"])
def test_without_both_database_and_certificate_there_is_one_replica_on_a_volume(values):
    objects = render(values)
    assert objects["Deployment"]["spec"]["strategy"] == {"type": "Recreate"}
    claim = objects["PersistentVolumeClaim"]["metadata"]["name"]
    assert {"name": "store", "persistentVolumeClaim": {"claimName": claim}} in pod_of(objects)["volumes"]
    assert "PodDisruptionBudget" not in objects
    with pytest.raises(AssertionError, match="several replicas need"):
        render(values | {"replicas": 2})


def test_retention_is_off_unless_asked_for():
    def flags(**retention: str) -> list[str]:
        (container,) = pod_of(render({"retention": retention}))["containers"]
        return [flag for flag in container["args"] if flag.startswith("--retain")]

    assert flags() == []
    assert flags(age="90d", size="2Gi") == ["--retain-for=90d", "--retain-size=2Gi"]
    with pytest.raises(AssertionError, match="days"):
        flags(days="90")
