"""Runs in the `kubeflow` environment: each line of input is a call to the v1 client, answered by one of output."""

import contextlib
import json
import sys

from kubeflow.training import TrainingClient, models


def train_model():
    print("training")


# Of the kinds that the client cannot make from a function: the spec's field, the container, and the replicas.
MODELLED = {
    "JAXJob": ("jax_replica_specs", "jax", {"Worker": 3}),
    "XGBoostJob": ("xgb_replica_specs", "xgboost", {"Master": 1, "Worker": 2}),
    "PaddleJob": ("paddle_replica_specs", "paddle", {"Master": 1, "Worker": 2}),
    "MPIJob": ("mpi_replica_specs", "mpi", {"Launcher": 1, "Worker": 2}),
}


def modelled_job(kind: str, name: str, namespace: str):
    field, main, counts = MODELLED[kind]
    container = models.V1Container(name=main, image="example.com/train:1", command=["python", "train.py"])
    template = models.V1PodTemplateSpec(spec=models.V1PodSpec(containers=[container]))
    replicas = {key: models.KubeflowOrgV1ReplicaSpec(replicas=n, template=template) for key, n in counts.items()}
    return getattr(models, f"KubeflowOrgV1{kind}")(
        api_version="kubeflow.org/v1",
        kind=kind,
        metadata=models.V1ObjectMeta(name=name, namespace=namespace),
        spec=getattr(models, f"KubeflowOrgV1{kind}Spec")(
            run_policy=models.KubeflowOrgV1RunPolicy(), **{field: replicas}
        ),
    )


def main(kubeconfig: str, namespace: str, kind: str) -> None:
    client = TrainingClient(config_file=kubeconfig, namespace=namespace, job_kind=kind)

    def create(name: str) -> None:
        if kind in MODELLED:
            client.create_job(modelled_job(kind, name, namespace))
        elif kind == "TFJob":
            client.create_job(name=name, train_func=train_model, num_workers=2, num_chief_replicas=1)
        else:
            client.create_job(name=name, train_func=train_model, num_workers=3, resources_per_worker={"gpu": 1})

    def wait(name: str, state: str) -> str:
        try:
            job = client.wait_for_job_conditions(
                name, expected_conditions={state}, wait_timeout=60, polling_interval=0.2
            )
        except RuntimeError as error:
            return str(error)
        return job.status.conditions[-1].type

    def limit(name: str, seconds: int) -> None:
        job = client.get_job(name)
        job.spec.run_policy.active_deadline_seconds = seconds
        job.metadata.resource_version = None
        client.update_job(job, name)

    calls = {
        "create": create,
        "wait": wait,
        "limit": limit,
        "jobs": lambda: {job.metadata.name: client.is_job_succeeded(job=job) for job in client.list_jobs()},
        "pods": lambda name, filters: sorted(client.get_job_pod_names(name, **filters)),
        "logs": lambda name: client.get_job_logs(name, verbose=True)[0],
        "delete": client.delete_job,
    }
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        with contextlib.redirect_stdout(sys.stderr):
            answer = calls[name](*arguments)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
