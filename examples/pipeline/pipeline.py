"""Chooses a learning rate, trains with it in a job of two pods, and checks the loss.

python examples/pipeline/pipeline.py                    runs it on this machine
python examples/pipeline/pipeline.py --compile FILE     writes it for Kubeflow Pipelines
"""

import argparse
from typing import Any

from kfp import compiler, dsl, local
from trainledger import Client
from trainledger.pipelines import launcher

IMAGE = "python:3.12-slim"

# Gradient descent on (w - 3)^2. A real job's program is in its image.
TRAINING = """
import json, sys
weight, rate = 0.0, float(sys.argv[1])
for step in range(1, 21):
    weight -= rate * 2 * (weight - 3)
    print(json.dumps({"step": step, "total_steps": 20, "loss": (weight - 3) ** 2}))
"""


def choose_arguments(batch_size: int) -> list[str]:
    return [str(batch_size / 320)]


def check_loss(job_name: str, metrics: dict[str, Any], limit: float) -> float:
    loss = float(metrics["loss"])
    if not loss <= limit:
        raise SystemExit(f"{job_name} ended with a loss of {loss}, above {limit}")
    return loss


def make_pipeline(install: bool) -> Any:
    """Steps install what they need on a cluster; on this machine they use the present environment."""
    launch = launcher(base_image=IMAGE, install=install)
    choose, check = (
        dsl.component(function, base_image=IMAGE, install_kfp_package=install)
        for function in (choose_arguments, check_loss)
    )

    def train_and_check(server: str, kind: str = "PyTorchJob", batch_size: int = 64, limit: float = 0.001) -> float:
        training = launch(
            name="descent",
            kind=kind,
            server=server,
            worker_replicas=2,
            image=IMAGE,
            command=["python3", "-c", TRAINING],
            args=choose(batch_size=batch_size).output,
            job_timeout_minutes=10,
        ).set_retry(2)
        checked = check(job_name=training.outputs["job_name"], metrics=training.outputs["metrics"], limit=limit)
        return checked.output  # type: ignore[no-any-return]

    return dsl.pipeline(train_and_check)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--compile", metavar="FILE")
    parser.add_argument("--kind", choices=["PyTorchJob", "TrainJob"], default="PyTorchJob")
    options = parser.parse_args()
    if options.compile:
        compiler.Compiler().compile(make_pipeline(install=True), options.compile)
        return
    with Client() as client:
        local.init(local.SubprocessRunner(use_venv=False))
        run = make_pipeline(install=False)(server=client.server, kind=options.kind)
        print(f"final loss: {run.output:.3g}")


if __name__ == "__main__":
    main()
