"""Runs in the `kubeflow` environment: each line of input is a call to Kubeflow's client, answered by one of output."""

import json
import os
import sys

from kubeflow.common.types import KubernetesBackendConfig
from kubeflow.trainer import CustomTrainer, TrainerClient, update_trainjob_status


def train_model():
    print("training")


def main(kubeconfig: str, namespace: str) -> None:
    client = TrainerClient(KubernetesBackendConfig(config_file=kubeconfig, namespace=namespace))

    def report(environment: dict[str, str]) -> bool:
        os.environ.update(environment)
        return update_trainjob_status(progress_percent=40.4, metrics={"loss": 0.31, "norm": float("nan")})

    calls = {
        "runtimes": lambda: {runtime.name: runtime.trainer.framework for runtime in client.list_runtimes()},
        "train": lambda: client.train(trainer=CustomTrainer(func=train_model, num_nodes=2)),
        "wait": lambda name, status: client.wait_for_job_status(name, {status}, timeout=60, polling_interval=1).status,
        "jobs": lambda: {job.name: job.status for job in client.list_jobs()},
        "delete": client.delete_job,
        "report": report,
    }
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(calls[name](*arguments)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
