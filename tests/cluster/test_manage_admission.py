"""The hooks, and the certificates that they are served with."""

import datetime
import shutil
import ssl
import time

import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from . import accounts, workload
from .certificates import Authority
from .kube import resource
from .manage_jobs import Job, add_runtime, let_it_act, pod_patch, refusal, try_create, try_patch
from .waiting import eventually

pytest_plugins = [f"{__package__}.manage_fixtures"]


def served_certificate(manager, authority) -> str:
    try:
        return ssl.get_server_certificate(("127.0.0.1", manager.tls_port), ca_certs=str(authority))
    except ssl.SSLError as error:
        raise AssertionError(error) from error


def test_without_the_hooks_an_invalid_job_fails_with_their_message(kube, namespace, manage):
    manager = manage(hooks=True)
    jax = add_runtime(kube, namespace, "jax", {"jax": {}})
    reserved = {"env": [{"name": "JAX_COORDINATOR_ADDRESS", "value": "elsewhere"}]}
    cases = {
        "variable": ({"runtimeRef": jax, "trainer": reserved}, "Invalid", "JAX_COORDINATOR_ADDRESS"),
        "n" * 49: ({}, "Invalid", "48"),
        "absent": ({"runtimeRef": {"name": "absent"}}, "TrainingRuntimeNotSupported", "spec.runtimeRef"),
        "kind": ({"runtimeRef": {"name": "jax", "kind": "Nonsense"}}, "TrainingRuntimeNotSupported", "Nonsense"),
        "patch": ({"runtimePatches": [pod_patch(job="absent", nodeSelector={"a": "b"})]}, "Invalid", "runtimePatches"),
        "initializer": ({"initializer": {"model": {"storageUri": "hf://a/b"}}}, "Invalid", "spec.initializer"),
    }
    jobs = {name: workload.train_job(namespace, name, **spec) for name, (spec, _, _) in cases.items()}
    refused = {name: refusal(try_create(kube, job)) for name, job in jobs.items()}
    assert try_create(kube, workload.train_job(namespace, "n" * 48)).ok

    # While the service is down, its hooks block nobody.
    manager.stop()
    created = {name: Job(kube, kube.create(job)) for name, job in jobs.items()}
    manager.start()
    for name, (_, reason, named) in cases.items():
        message = created[name].wait_condition("Failed", reason)["message"]
        assert named in message
        assert refused[name].endswith(message)
    let_it_act(kube, namespace)
    assert manager.created("jobsets") == ["later"]

    # A job that was let in must stay editable, or a finalizer could never be removed.
    manager.wait_hooks()
    assert kube.patch(jobs["absent"], {"metadata": {"labels": {"seen": "yes"}}})["metadata"]["labels"]["seen"] == "yes"


def test_only_the_api_server_hears_from_the_hooks_which_runtimes_exist(kube, namespace, manage):
    manager = manage(hooks=True)
    add_runtime(kube, namespace, "private", {"jax": {}})

    def review(url: str, runtime: str, name: str = "train") -> dict:
        # Invalid under that runtime alone, which must not show either.
        trainer = {"env": [{"name": "JAX_COORDINATOR_ADDRESS", "value": "elsewhere"}]}
        reference = {"kind": "TrainingRuntime", "name": runtime}
        job = workload.train_job(namespace, name, runtimeRef=reference, trainer=trainer)
        request = {"uid": "1", "operation": "CREATE", "namespace": namespace, "name": name, "object": job}
        body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        with requests.Session() as session:
            session.trust_env = False
            return session.post(url, json=body, verify=str(manager.own_authority), timeout=60).json()["response"]

    public = manager.tls_url + "/admission/validate"
    assert review(public, "private") == review(public, "absent")
    assert review(f"{public}/not-the-secret", "private") == review(f"{public}/not-the-secret", "absent")
    assert not review(public, "absent", "Not_A_Name")["allowed"]

    (validating,) = (obj for obj in manager.hooks if obj["kind"].startswith("Validating"))
    told = kube.get(validating)["webhooks"][0]["clientConfig"]["url"]
    assert "JAX_COORDINATOR_ADDRESS" in review(told, "private")["status"]["message"]
    assert "spec.runtimeRef" in review(told, "absent")["status"]["message"]
    assert told.rpartition("/")[2] not in manager.log() + manager.export() + manager.get("/metrics").text


def test_invalid_runtimes_are_refused(kube, namespace, manage):
    manage(hooks=True)
    twice = workload.runtime("twice", [workload.replicated_job() | {"replicas": 2}])
    assert "replicas" in refusal(try_create(kube, twice))
    assert "replicas" in refusal(try_create(kube, resource("TrainingRuntime", "twice", namespace, spec=twice["spec"])))
    add_runtime(kube, namespace, "fine")
    assert "replicas" in refusal(try_patch(kube, resource("TrainingRuntime", "fine", namespace), **twice["spec"]))


def test_an_unknown_priority_class_is_refused_for_volcano(kube, namespace, manage, temporary):
    manage(hooks=True)
    node = workload.replicated_job()
    node["template"]["spec"]["template"]["spec"]["priorityClassName"] = namespace
    runtime = add_runtime(kube, namespace, "gang", gang="volcano", replicatedJobs=[node])
    job = workload.train_job(namespace, "train", runtimeRef=runtime)
    assert "priorityClassName" in refusal(try_create(kube, job))
    temporary(resource("PriorityClass", namespace, apiVersion="scheduling.k8s.io/v1", value=1))
    assert try_create(kube, job).ok


def test_a_patch_is_stamped_when_it_changes(kube, namespace, manage):
    manage(hooks=True)
    patches = [pod_patch(f"example.com/{name}", nodeSelector={name: "1"}) for name in ("kept", "changed")]
    job = workload.train_job(namespace, "train", suspend=True, runtimePatches=patches)
    eventually(lambda: try_create(kube, job).json()["spec"]["runtimePatches"][0].get("time"))
    first = [patch["time"] for patch in kube.create(job)["spec"]["runtimePatches"]]
    time.sleep(1.1)
    patches[1] = pod_patch("example.com/changed", nodeSelector={"changed": "2"})
    second = [patch["time"] for patch in Job(kube, job).change(runtimePatches=patches)["spec"]["runtimePatches"]]
    assert second[0] == first[0]
    assert second[1] > first[1]


def test_the_hooks_keep_to_the_managed_namespaces(kube, manage):
    manage(hooks=True)
    elsewhere = workload.train_job(accounts.new_namespace(kube), "train", runtimeRef={"name": "absent"})
    assert try_create(kube, elsewhere).ok


def test_its_own_certificates_last_and_stay_in_the_hooks(kube, manage):
    manager = manage(hooks=True)
    authority = manager.own_authority.read_text()
    eventually(manager.bundles, lambda bundles: bundles == [authority] * 2)
    keys = [file for file in manager.own_authority.parent.iterdir() if "PRIVATE KEY" in file.read_text()]
    assert {file.stat().st_mode & 0o777 for file in keys} == {0o600}

    manager.stop()
    manager.start()
    assert served_certificate(manager, manager.own_authority)
    assert manager.own_authority.read_text() == authority

    # As when a deployment tool puts the chart's version back.
    for obj in manager.hooks:
        kube.patch(obj, {"webhooks": obj["webhooks"]})
    eventually(manager.bundles, lambda bundles: bundles == [authority] * 2, timeout=120)
    manager.wait_hooks()


def test_its_own_certificate_is_renewed_before_it_expires(manage):
    manager = manage(tls=True)
    directory = manager.own_authority.parent
    first = x509.load_pem_x509_certificate(served_certificate(manager, manager.own_authority).encode())
    signer = serialization.load_pem_private_key((directory / "authority.pem").read_bytes(), None)
    tomorrow = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1)
    aged = x509.CertificateBuilder(
        first.issuer, first.subject, first.public_key(), 1, first.not_valid_before_utc, tomorrow, list(first.extensions)
    ).sign(signer, hashes.SHA256())
    server = directory / "server.pem"
    pems = [certificate.public_bytes(serialization.Encoding.PEM) for certificate in (first, aged)]
    authority = manager.own_authority.read_text()
    server.write_bytes(server.read_bytes().replace(*pems))

    renewed = eventually(
        lambda: x509.load_pem_x509_certificate(served_certificate(manager, manager.own_authority).encode()),
        lambda certificate: certificate not in (first, aged),
    )
    assert renewed.not_valid_after_utc >= first.not_valid_after_utc
    assert manager.own_authority.read_text() == authority


def test_given_certificates_are_read_again_when_they_change(kube, namespace, manage, tmp_path):
    given = {name: tmp_path / f"given.{name}" for name in ("cert", "key", "ca")}

    def issue(name: str) -> None:
        authority = Authority(tmp_path / name)
        pair = authority.server("trainledger")
        for kind, source in {"cert": pair.certificate, "key": pair.key, "ca": authority.certificate}.items():
            shutil.copy(source, given[kind])

    issue("first")
    manager = manage(*(f"--tls-{name}={path}" for name, path in given.items()), hooks=True)
    assert served_certificate(manager, given["ca"]) == given["cert"].read_text()
    assert not manager.own_authority.exists()

    issue("second")
    assert eventually(lambda: served_certificate(manager, given["ca"]), timeout=120) == given["cert"].read_text()
    eventually(manager.bundles, lambda bundles: all(given["ca"].read_text() in bundle for bundle in bundles))
    manager.wait_hooks()
    assert (
        given["ca"].read_text() in Job.create(kube, namespace).wait_child("ConfigMap", "-tls-config")["data"]["ca.crt"]
    )
