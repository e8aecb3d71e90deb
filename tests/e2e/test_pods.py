"""The local backend as kubelet: what a process is given, and how it ends."""

from collections.abc import Callable
from pathlib import Path

from support.client import Client
from support.manifests import FOREVER, config_map, env, job, program, replicated_job, runtime, until_exists, with_job
from support.processes import ROOT, eventually, is_alive, lines_of
from support.service import Service


def test_variables_expand_as_in_kubernetes(api: Client) -> None:
    variables = env(A="one", B="$(A)-two", EARLY="$(LATE)", LATE="late")
    words = ["$(B)", "$$(A)", "$(UNKNOWN)", "$(EARLY)", "a b; *", "$(TRAINLEDGER_LAUNCH_DIR)"]
    api.run(job("train", ["printf", r"%s\n"], args=words, env=variables))
    assert api.logs("train").splitlines() == ["one-two", "$(A)", "$(UNKNOWN)", "$(LATE)", "a b; *", str(ROOT)]


def test_downward_api(api: Client) -> None:
    paths = {
        "POD": "metadata.name",
        "POD_UID": "metadata.uid",
        "SPACE": "metadata.namespace",
        "NODE": "spec.nodeName",
        "IP": "status.podIP",
        "SET": "metadata.labels['jobset.sigs.k8s.io/jobset-name']",
        "INDEX": "metadata.annotations['batch.kubernetes.io/job-completion-index']",
    }
    sources = {name: {"fieldRef": {"fieldPath": path}} for name, path in paths.items()}
    sources["MEMORY"] = {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}
    resources = {"limits": {"memory": "1Gi"}}
    view = api.run(job("train", ["printenv", *sources], env=env(**sources), numNodes=2, resourcesPerNode=resources))
    assert len(view["pods"]) == 2
    for rank, pod in enumerate(view["pods"]):
        expected = [pod["name"], pod["uid"], api.namespace, pod["node"], "127.0.0.1", "train", str(rank), "1024"]
        assert api.logs("train", rank=rank).splitlines() == expected


def test_config_map_as_env_and_as_volume(api: Client) -> None:
    node = replicated_job(
        script="echo $ONE $ALL_size ${ABSENT-unset}; cat /etc/settings/size",
        env=env(
            ONE={"configMapKeyRef": {"name": "settings", "key": "colour"}},
            ABSENT={"configMapKeyRef": {"name": "settings", "key": "nothing", "optional": True}},
        ),
        envFrom=[{"prefix": "ALL_", "configMapRef": {"name": "settings"}}],
        volumeMounts=[{"name": "files", "mountPath": "/etc/settings"}],
        pod={"volumes": [{"name": "files", "configMap": {"name": "settings"}}]},
    )
    api.run(config_map("settings", colour="green", size="large"), *with_job(runtime(node)))
    assert api.logs("train") == "green large unset\nlarge"


def test_a_missing_config_map_holds_the_pod_until_it_is_applied(api: Client) -> None:
    api.apply(job("train", "echo $ONE", env=env(ONE={"configMapKeyRef": {"name": "late", "key": "word"}})))
    view = api.until("train", lambda view: view["stuck"])
    assert (view["phase"], view["reason"]) == ("Pending", "CreateContainerConfigError")
    assert 'ConfigMap "late"' in view["message"]
    api.apply(config_map("late", word="here"))
    api.ended("train")
    assert api.logs("train") == "here\n"


def test_each_pod_has_an_empty_working_directory_of_its_own(api: Client) -> None:
    api.run(job("train", "ls -A; pwd; echo $JOB_COMPLETION_INDEX >result", numNodes=2))
    directories = [Path(api.logs("train", rank=rank).strip()) for rank in (0, 1)]
    assert [(directory / "result").read_text() for directory in directories] == ["0\n", "1\n"]


def test_a_working_dir_that_exists_is_used(api: Client, tmp_path: Path) -> None:
    api.run(*with_job(runtime(replicated_job(script="pwd", workingDir=str(tmp_path)))))
    assert api.logs("train") == f"{tmp_path}\n"


def test_pods_get_no_token_of_the_service_and_no_proxy_between_them(serve: Callable[..., Service]) -> None:
    api = serve(TRAINLEDGER_TOKEN="only-for-the-user", no_proxy="example.com", INHERITED="yes").api
    api.run(job("train", "env | grep -c only-for-the-use[r]; echo $no_proxy $INHERITED"))
    assert api.logs("train") == "0\n127.0.0.1,localhost,example.com yes\n"


def test_two_jobs_use_the_same_port_at_once(api: Client, tmp_path: Path) -> None:
    names, gate = ("left", "right"), tmp_path / "gate"
    api.apply(*(job(name, program("rendezvous.py", gate), runtime="jax-distributed", numNodes=2) for name in names))
    for name in names:
        api.printed(name, "listening")
    gate.touch()
    for name in names:
        api.ended(name)
        assert api.logs(name, rank=1) == f"met {name}-node-0-0\n"


def test_stopping_is_sigterm_then_sigkill_for_every_descendant(api: Client, tmp_path: Path) -> None:
    # Each notes SIGTERM and carries on: the command, a child in another session, and an orphan in a third.
    stubborn = tmp_path / "stubborn.sh"
    stubborn.write_text(
        f"trap 'echo $$ >>{tmp_path}/warned' TERM; echo $$ >>{tmp_path}/pids; while :; do sleep 0.05; done"
    )
    script = f"setsid sh {stubborn} & (setsid sh {stubborn} &); exec sh {stubborn}"
    api.apply(*with_job(runtime(replicated_job(script=script, pod={"terminationGracePeriodSeconds": 3}))))
    pids = eventually(lambda: lines_of(tmp_path / "pids"), lambda pids: len(pids) == 3)
    api.delete("train")

    (pod,) = api.ended("train", "Failed")["pods"]
    assert (pod["phase"], pod["exitCode"]) == ("Stopped", 137)
    assert sorted(lines_of(tmp_path / "warned")) == sorted(pids)
    assert [pid for pid in pids if is_alive(int(pid))] == []


def test_a_pod_has_longer_than_five_seconds_to_save_a_checkpoint(api: Client) -> None:
    api.apply(job("train", "trap 'sleep 6; echo saved; exit 0' TERM; echo ready; sleep 600 & wait"))
    api.printed("train", "ready")
    api.suspend("train")
    (pod,) = api.until("train", lambda view: view["pods"][0]["finishedAt"])["pods"]
    assert (pod["exitCode"], api.logs("train")) == (0, "ready\nsaved\n")


def test_a_claim_cannot_be_deleted_from_under_a_pod(api: Client, tmp_path: Path) -> None:
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}
    node = replicated_job(
        script=f"echo kept >/data/checkpoint; echo saved; {until_exists(tmp_path / 'gate')}; cat /data/checkpoint",
        volumeMounts=[{"name": "data", "mountPath": "/data"}],
        pod={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]},
    )
    api.apply(claim, *with_job(runtime(node)))
    api.printed("train", "saved")
    (pod,) = api.job("train")["pods"]
    assert pod["name"] in api.cli("delete", "pvc", "data", status=1).stderr
    api.request("DELETE", f"/api/v1/resources/PersistentVolumeClaim/data?namespace={api.namespace}", status=409)

    neighbour = Client(api.service, f"{api.namespace}-other")
    neighbour.apply(claim)
    neighbour.cli("delete", "pvc", "data")
    (tmp_path / "gate").touch()
    api.ended("train")
    assert api.logs("train") == "saved\nkept\n"
    api.cli("delete", "pvc", "data")


def test_xgboosts_variables_come_after_the_jobs_own(api: Client) -> None:
    xgboost = runtime(replicated_job(), policy={"xgboost": {}})
    variables = env(EARLY="$(DMLC_NUM_WORKER)")
    api.run(*with_job(xgboost, command=["printenv", "EARLY", "DMLC_NUM_WORKER"], env=variables))
    # A variable is expanded only from those before it.
    assert api.logs("train") == "$(DMLC_NUM_WORKER)\n1\n"


def test_nothing_outlives_a_command_that_ends(api: Client) -> None:
    api.run(job("train", f"setsid sh -c '{FOREVER}' & echo $!"))
    assert not is_alive(int(api.logs("train")))


def test_a_signal_shows_as_its_exit_code(api: Client) -> None:
    failure = api.run(job("train", "kill -KILL $$"), phase="Failed")["failure"]
    assert (failure["exitCode"], failure["class"]) == (137, "unknown")


def test_a_missing_program_is_named(api: Client) -> None:
    view = api.run(job("train", ["no-such-program"]), phase="Failed")
    assert view["reason"] == "StartError"
    assert "no-such-program" in view["message"]


def test_what_cannot_be_honoured_is_named(api: Client) -> None:
    node = replicated_job(
        resources={"limits": {"nvidia.com/gpu": 1}},
        livenessProbe={"exec": {"command": ["true"]}},
        workingDir="/no/such/directory",
        pod={"nodeSelector": {"pool": "fast"}},
    )
    answered = api.apply(*with_job(runtime(node)))["warnings"]
    recorded = api.ended("train")["warnings"]
    for warnings in (" ".join(answered), " ".join(recorded), api.cli("describe", "train").stdout):
        for expected in ("no GPU was found", "livenessProbe", "/no/such/directory", "nodeSelector"):
            assert expected in warnings


def test_it_says_once_that_images_are_not_pulled(service: Service) -> None:
    (warning,) = service.api.apply(job("first", "true"), job("second", "true"))["warnings"]
    assert "images are not pulled" in warning
    assert service.api.apply(job("third", "true"))["warnings"] == []
    assert service.api.ended("third")["warnings"] == []


def test_a_rank_finds_its_relative_checkpoint_after_a_resume(api: Client) -> None:
    script = f"echo found `cat checkpoint 2>/dev/null`; echo $JOB_COMPLETION_INDEX >checkpoint; echo saved; {FOREVER}"
    api.apply(job("train", script, numNodes=2))
    api.printed("train", "saved", 2)
    api.suspend("train")
    api.until("train", lambda view: all(pod["finishedAt"] for pod in view["pods"]))
    api.resume("train")
    api.running("train")
    api.printed("train", "saved", 2)
    assert [api.logs("train", rank=rank, attempt=2) for rank in (0, 1)] == ["found 0\nsaved\n", "found 1\nsaved\n"]


def test_a_job_may_name_its_working_directory(api: Client, tmp_path: Path) -> None:
    pod = {"template": {"spec": {"containers": [{"name": "node", "workingDir": str(tmp_path)}]}}}
    patch = {"template": {"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": pod}}]}}}
    api.run(job("direct", "pwd", workingDir=str(tmp_path)))
    patches = [{"manager": "example.com/team", "trainingRuntimeSpec": patch}]
    api.run(job("patched", "pwd", spec={"runtimePatches": patches}))
    assert api.logs("direct") == api.logs("patched") == f"{tmp_path}\n"
