"""The launcher as a KFP component. It carries the client's source, so no image or index has to have the package."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

try:
    from kfp import dsl
    from kfp.dsl import Metrics, Output
except ImportError as error:
    raise ImportError("the launcher needs kfp, which comes with the extra trainledger[pipelines]") from error

_PACKAGE = Path(__file__).parent.parent
_STEP_MODULES = ("pipelines/job_manifest.py", "pipelines/relay.py", "pipelines/step.py")


# KFP copies this function's text into the step, and takes the inputs from its signature and docstring.
# No number defaults to None, which kfp.local cannot pass.
def launch_training_job(
    name: str,
    run_id: str,
    task_name: str,
    summary: Output[Metrics],
    kind: str = "PyTorchJob",
    namespace: str = "",
    worker_replicas: int = 1,
    job_timeout_minutes: int = 1440,
    job_timeout_seconds: int = -1,
    delete_after_done: bool = True,
    version: str = "",
    image: str = "",
    command: list[str] | None = None,
    args: list[str] | None = None,
    env: dict[str, Any] | None = None,
    resources: dict[str, Any] | None = None,
    processes_per_node: int = -1,
    volumes: list[dict[str, Any]] | None = None,
    volume_mounts: list[dict[str, Any]] | None = None,
    labels: dict[str, str] | None = None,
    runtime: str = "",
    run_policy: dict[str, Any] | None = None,
    clean_pod_policy: str = "",
    active_deadline_seconds: int = -1,
    backoff_limit: int = -1,
    ttl_seconds_after_finished: int = -1,
    master_spec: dict[str, Any] | None = None,
    worker_spec: dict[str, Any] | None = None,
    server: str = "",
    token_file: str = "",
    certificate_authority: str = "",
) -> NamedTuple("Outputs", [("job_name", str), ("job_namespace", str), ("metrics", dict)]):  # type: ignore[valid-type]
    """Runs a PyTorchJob or a TrainJob through trainledger, relays its output, and ends as it does.

    A number that is -1 is not set.

    Args:
        name: The start of the job's name; eight characters that stand for this run and task follow.
        run_id: Set by the launcher.
        task_name: Set by the launcher.
        kind: PyTorchJob or TrainJob.
        namespace: By default the step's own.
        worker_replicas: All pods, the master included.
        job_timeout_minutes: After this the job is stopped and the step fails.
        job_timeout_seconds: The same, and wins over it.
        delete_after_done: Whether to delete a job that has ended. Its history stays.
        version: If given, it must be the kind's: v1 or v1alpha1.
        image: The trainer's image.
        command: The trainer's command.
        args: Its arguments.
        env: Variables by name. A value is text, or a valueFrom.
        resources: Of each pod: requests and limits, or amounts that count as both.
        processes_per_node: For torchrun.
        volumes: The pod's volumes.
        volume_mounts: The trainer's mounts.
        labels: The job's labels.
        runtime: A TrainJob's ClusterTrainingRuntime; by default torch-distributed.
        run_policy: A PyTorchJob's runPolicy. A TrainJob takes activeDeadlineSeconds, suspend and managedBy.
        clean_pod_policy: Sets that field of run_policy.
        active_deadline_seconds: Sets that field of run_policy.
        backoff_limit: Sets that field of run_policy.
        ttl_seconds_after_finished: Sets that field of run_policy.
        master_spec: A PyTorchJob's whole Master, in place of the inputs that describe pods.
        worker_spec: Its whole Worker, likewise.
        server: The service's URL; by default TRAINLEDGER_SERVER.
        token_file: By default TRAINLEDGER_TOKEN is used, or the pod's service account.
        certificate_authority: The file of the authority to trust for HTTPS.

    Returns:
        job_name: The job's name.
        job_namespace: Its namespace.
        metrics: The last value of each of its metrics.
    """
    inputs = dict(locals())
    from trainledger.pipelines.step import main

    return main(inputs)


def launcher(
    *, base_image: str = "python:3.12-slim", install: bool = True, pip_index_urls: Sequence[str] | None = None
) -> Callable[..., dsl.PipelineTask]:
    """Gives the function that adds a launcher step to a pipeline.

    Without `install`, the image must have kfp and tqdm already, and the step runs no pip.
    """
    with tempfile.TemporaryDirectory() as folder:
        staged = Path(folder, "trainledger")
        (staged / "pipelines").mkdir(parents=True)
        for module in (*(file.name for file in _PACKAGE.glob("[!_]*.py")), *_STEP_MODULES):
            shutil.copyfile(_PACKAGE / module, staged / module)
        # Empty, so that the step imports only what it runs.
        (staged / "__init__.py").touch()
        (staged / "pipelines/__init__.py").touch()
        component = dsl.component(
            launch_training_job,
            base_image=base_image,
            packages_to_install=["requests>=2.31", "tqdm>=4.66"] if install else [],
            install_kfp_package=install,
            pip_index_urls=list(pip_index_urls) if pip_index_urls else None,
            embedded_artifact_path=folder,
        )
    # KFP's shells would take a signal themselves, and leave Python and the job running.
    container = component.component_spec.implementation.container
    container.command = [
        word.replace('&& "$0" "$@"', '&& exec "$0" "$@"').replace(
            "_KFP_RUNTIME=true ", "export _KFP_RUNTIME=true; exec "
        )
        for word in container.command[:-1]
    ] + container.command[-1:]

    def add_step(**inputs: object) -> dsl.PipelineTask:
        """Takes the inputs of launch_training_job."""
        if dsl.pipeline_context.Pipeline.get_default_pipeline() is None:
            raise RuntimeError("a launcher step belongs in a function that is decorated with @dsl.pipeline")
        task = component(run_id=dsl.PIPELINE_JOB_ID_PLACEHOLDER, task_name=dsl.PIPELINE_TASK_NAME_PLACEHOLDER, **inputs)
        # Training has effects that KFP's cache knows nothing of.
        return task.set_caching_options(False)

    return add_step


pytorch_job_launcher = launcher()
