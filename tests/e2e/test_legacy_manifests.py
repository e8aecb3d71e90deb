"""What the pods of PyTorchJobs and JAXJobs are given, and which manifests are refused."""

import json

import pytest
from support.client import Client
from support.legacy import jax_job, mpi_job, paddle_job, pytorch_job, replicas_of, tf_job, xgboost_job
from support.manifests import FOREVER, Manifest, container, env, to_yaml
from support.processes import Cli, eventually

RANK = {"fieldRef": {"fieldPath": "metadata.labels['jobset.sigs.k8s.io/job-global-index']"}}


def rendered_pods(cli: Cli, manifest: Manifest) -> list[Manifest]:
    job_set = json.loads(cli("render", "-f", "-", "-o", "json", stdin=to_yaml(manifest)).stdout)["items"][0]
    return [entry["template"]["spec"]["template"]["spec"] for entry in job_set["spec"]["replicatedJobs"]]


def variables(of: Manifest) -> Manifest:
    return {item["name"]: item.get("valueFrom") or item.get("value", "") for item in of.get("env", [])}


def with_master(port: str, world_size: str) -> Manifest:
    address = {"MASTER_ADDR": "train-master-0-0.train", "MASTER_PORT": port}
    prefixed = {f"PET_{name}": value for name, value in address.items()}
    return address | prefixed | {"WORLD_SIZE": world_size, "RANK": RANK, "PET_NODE_RANK": RANK}


def elastic(**policy: object) -> Manifest:
    return pytorch_job(master=False, workers=3, spec={"elasticPolicy": policy})


MEETING = {
    "PET_NPROC_PER_NODE": "auto",
    "PET_RDZV_ENDPOINT": "train-worker-0-0.train:23456",
    "PET_RDZV_BACKEND": "c10d",
}
ENVIRONMENTS = {
    "jax": (
        jax_job(workers=3),
        {"COORDINATOR_ADDRESS": "train-worker-0-0.train", "COORDINATOR_PORT": "6666"}
        | {"NUM_PROCESSES": "3", "PROCESS_ID": RANK},
    ),
    "master": (pytorch_job(workers=2), with_master("23456", "3") | {"PET_NPROC_PER_NODE": "auto", "PET_NNODES": "3"}),
    "own port and processes": (
        pytorch_job(spec={"nprocPerNode": "4"}, ports=[{"name": "pytorchjob-port", "containerPort": 1234}]),
        with_master("1234", "8") | {"PET_NPROC_PER_NODE": "4", "PET_NNODES": "2"},
    ),
    "workers only": (pytorch_job(master=False, workers=2), {"PET_NPROC_PER_NODE": "auto", "PET_NNODES": "2"}),
    "elastic": (elastic(), MEETING | {"PET_NNODES": "3:3"}),
    "elastic with a master": (
        pytorch_job(workers=2, spec={"elasticPolicy": {}}),
        with_master("23456", "3") | MEETING | {"PET_NNODES": "3:3"},
    ),
    "only a minimum": (elastic(minReplicas=2), MEETING | {"PET_NNODES": "2:2"}),
    "only a maximum": (elastic(maxReplicas=4), MEETING | {"PET_NNODES": "4:4"}),
    "all of elastic": (
        elastic(
            minReplicas=1,
            maxReplicas=3,
            rdzvBackend="etcd-v2",
            rdzvHost="etcd",
            rdzvPort=2379,
            rdzvId="run",
            rdzvConf=[{"key": "a", "value": "1"}, {"key": "b", "value": "2"}],
            standalone=True,
            nProcPerNode=2,
            maxRestarts=0,
        ),
        {"PET_NNODES": "1:3", "PET_NPROC_PER_NODE": "2", "PET_RDZV_ENDPOINT": "etcd:2379", "PET_RDZV_ID": "run"}
        | {"PET_RDZV_BACKEND": "etcd-v2", "PET_RDZV_CONF": "a=1,b=2", "PET_MAX_RESTARTS": "0", "PET_STANDALONE": ""},
    ),
}


@pytest.mark.parametrize("case", ENVIRONMENTS)
def test_every_container_but_no_init_container_gets_the_variables(cli: Cli, case: str) -> None:
    manifest, expected = ENVIRONMENTS[case]
    for replicas in replicas_of(manifest).values():
        pod = replicas["template"]["spec"]
        pod |= {"containers": [container("beside"), *pod["containers"]], "initContainers": [container("before")]}
    for pod in rendered_pods(cli, manifest):
        assert [variables(each) for each in pod["containers"]] == [expected | {"PYTHONUNBUFFERED": "1"}] * 2
        assert [variables(each) for each in pod["initContainers"]] == [{}]
        assert [len(each.get("ports", [])) for each in pod["containers"]] == [0, 1]


def test_the_operators_host_names_are_rewritten_only_where_they_are_hosts(cli: Cli) -> None:
    rewritten = {
        "train-master-0": "train-master-0-0.train",
        "--init=tcp://train-master-0:23456": "--init=tcp://train-master-0-0.train:23456",
        "train-worker-0,train-worker-1.default.svc": "train-worker-0-0.train,train-worker-1-0.train",
    }
    kept = ["/data/train-master-0", "pretrain-master-0", "train-master-0.log", "other-worker-0"]
    manifest = pytorch_job(workers=2, args=[*rewritten, *kept], env=env(PEER="train-worker-1"))
    for pod in rendered_pods(cli, manifest):
        assert pod["containers"][0]["args"] == [*rewritten.values(), *kept]
        assert variables(pod["containers"][0])["PEER"] == "train-worker-1-0.train"


def test_running_pods_see_their_own_ranks_and_one_address(api: Client) -> None:
    # The Master's end would stop the Workers.
    script = f'echo "$RANK $0 $INDEX $WORLD_SIZE $MASTER_ADDR:$MASTER_PORT"; {FOREVER}'
    index = {"fieldRef": {"fieldPath": "metadata.labels['training.kubeflow.org/replica-index']"}}
    answer = api.apply(pytorch_job(script, workers=2, args=["$(PET_NODE_RANK)"], env=env(RANK="7", INDEX=index)))
    assert [warning for warning in answer["warnings"] if "RANK is replaced" in warning]
    api.running("train")
    seen = [eventually(lambda rank=rank: api.logs("train", rank=rank)).split() for rank in range(3)]
    assert seen[0][4].startswith("127.0.0.1:")
    assert seen == [[rank, rank, index, "3", seen[0][4]] for rank, index in ("00", "10", "21")]

    script = "echo $PROCESS_ID $NUM_PROCESSES $COORDINATOR_ADDRESS:$COORDINATOR_PORT $JAX_COORDINATOR_BIND_ADDRESS"
    api.run(jax_job(script, name="jax"))
    seen = [api.logs("jax", rank=rank).split() for rank in range(2)]
    assert seen[0][2].startswith("127.0.0.1:")
    assert seen == [[rank, "2", seen[0][2], seen[0][2]] for rank in "01"]


def changed(manifest: Manifest, key: str, **fields: object) -> Manifest:
    replicas = replicas_of(manifest).get(key, replicas_of(manifest)["Worker"]) | fields
    replicas_of(manifest)[key] = {name: value for name, value in replicas.items() if value is not None}
    return manifest


TORCH, JAX = "spec.pytorchReplicaSpecs", "spec.jaxReplicaSpecs"
REFUSED = [
    (pytorch_job(name="1st"), "metadata.name", "letter"),
    (pytorch_job(name="a" * 47), "metadata.name", "at most 46"),
    (pytorch_job(master=False, workers=0), TORCH, "needs a Master or a Worker"),
    (changed(pytorch_job(), "Master", replicas=2), f"{TORCH}.Master.replicas", "be 1"),
    (changed(pytorch_job(), "Master", replicas=None), f"{TORCH}.Master.replicas", "must be given"),
    (changed(pytorch_job(), "Worker", replicas=0), f"{TORCH}.Worker.replicas", "1"),
    (changed(pytorch_job(master=False), "master"), f"{TORCH}.master", 'did you mean "Master"'),
    (changed(jax_job(), "Master"), f"{JAX}.Master", "unknown field"),
    (jax_job(workers=0), f"{JAX}.Worker.replicas", "1"),
    (jax_job(workers=513), f"{JAX}.Worker.replicas", "512"),
    (jax_job(restart="Always"), f"{JAX}.Worker.restartPolicy", "use OnFailure"),
    (jax_job(restart="Sometimes"), f"{JAX}.Worker.restartPolicy", "ExitCode"),
    (jax_job(image=""), f"{JAX}.Worker.template.spec.containers[0].image", "required"),
    (
        changed(jax_job(), "Worker", template={"spec": {"containers": [container("main")]}}),
        f"{JAX}.Worker.template.spec.containers",
        'named "jax"',
    ),
    (jax_job(policy={"cleanPodPolicy": "all"}), "spec.runPolicy.cleanPodPolicy", "All"),
    (jax_job(policy={"backoffLimit": -1}), "spec.runPolicy.backoffLimit", "0"),
    (jax_job(policy={"managedBy": "example.com/other"}), "spec.runPolicy.managedBy", "multikueue"),
    (pytorch_job(spec={"backoffLimit": 1}), "spec.backoffLimit", "unknown field"),
    (pytorch_job(spec={"nprocPerNode": "many"}), "spec.nprocPerNode", "auto, cpu, gpu"),
    (pytorch_job(workers=0, spec={"elasticPolicy": {}}), f"{TORCH}.Worker", "elasticPolicy"),
    (elastic(minReplicas=3, maxReplicas=2), "spec.elasticPolicy.minReplicas", "maxReplicas"),
    (
        pytorch_job(spec={"nprocPerNode": "2", "elasticPolicy": {"nProcPerNode": 2}}),
        "spec.elasticPolicy.nProcPerNode",
        "spec.nprocPerNode",
    ),
    (tf_job(replicas={"Chief": 1, "Master": 1}), "spec.tfReplicaSpecs", "Chief"),
    (tf_job(replicas={"Chief": 2}), "spec.tfReplicaSpecs.Chief.replicas", "1"),
    (tf_job(replicas={"PS": 1}), "spec.tfReplicaSpecs", "Worker"),
    (tf_job(spec={"successPolicy": "Any"}), "spec.successPolicy", "AllWorkers"),
    (xgboost_job(replicas={"Worker": 2}), "spec.xgbReplicaSpecs.Master", "required"),
    (xgboost_job(replicas={"Master": 2}), "spec.xgbReplicaSpecs.Master.replicas", "1"),
    (paddle_job(replicas={"Worker": 1, "PS": 1}), "spec.paddleReplicaSpecs.PS", "unknown field"),
    (mpi_job(replicas={"Worker": 2}), "spec.mpiReplicaSpecs.Launcher", "required"),
    (mpi_job(replicas={"Launcher": 2}), "spec.mpiReplicaSpecs.Launcher.replicas", "1"),
    (mpi_job(spec={"mpiImplementation": "Other"}), "spec.mpiImplementation", "OpenMPI"),
]


@pytest.mark.parametrize(("manifest", "field", "words"), REFUSED, ids=[field for _, field, _ in REFUSED])
def test_an_invalid_job_is_refused_by_field(api: Client, manifest: Manifest, field: str, words: str) -> None:
    (cause,) = api.apply(manifest, status=422)["details"]["causes"]
    assert cause["field"] == field
    assert words in cause["message"]
    assert api.jobs() == []


def test_the_longest_name_runs(api: Client) -> None:
    assert [len(pod["name"]) for pod in api.run(jax_job(name="a" * 46))["pods"]] == [63, 63]


def test_what_has_no_effect_is_warned_of(api: Client) -> None:
    manifest = pytorch_job(policy={"schedulingPolicy": {"queue": "a"}}, spec={"elasticPolicy": {"nProcPerNode": 2}})
    deprecated, unscheduled = api.apply(manifest, dryRun="true")["warnings"]
    assert "nProcPerNode is deprecated" in deprecated
    assert "schedulingPolicy has no effect" in unscheduled


def test_an_elastic_jobs_metrics_are_accepted_with_a_warning(api: Client) -> None:
    metric = {"type": "Resource", "resource": {"name": "memory", "target": {"type": "Utilization"}}}
    (warning,) = api.apply(elastic(metrics=[metric]), dryRun="true")["warnings"]
    assert "elasticPolicy.metrics" in warning and "HorizontalPodAutoscaler" in warning


def test_only_the_run_policy_and_a_suspended_jobs_placement_may_change(api: Client) -> None:
    def placed(**policy: object) -> Manifest:
        manifest = jax_job(FOREVER, policy=policy)
        replicas_of(manifest)["Worker"]["template"]["spec"]["nodeSelector"] = {"pool": "fast"}
        return manifest

    api.apply(jax_job(FOREVER))
    api.running("train")
    assert api.apply(jax_job(FOREVER))["items"][0]["action"] == "unchanged"
    assert "Worker.replicas: cannot be changed" in api.apply(jax_job(FOREVER, workers=3), status=422)["message"]
    assert "cannot be changed" in api.apply(jax_job("true"), status=422)["message"]
    assert "only while the job is suspended" in api.apply(placed(), status=422)["message"]

    api.apply(placed(suspend=True))
    api.until("train", lambda view: all(pod["finishedAt"] for pod in view["pods"]))
    api.apply(placed())
    api.running("train")
    (workers,) = api.desired("train")["observed"][0]["spec"]["replicatedJobs"]
    assert workers["template"]["spec"]["template"]["spec"]["nodeSelector"] == {"pool": "fast"}
    api.apply(placed(activeDeadlineSeconds=1))
    assert api.ended("train", "Failed")["reason"] == "DeadlineExceeded"
