"""A Kubeflow Pipelines v2 step that runs a PyTorchJob or a TrainJob."""

from .component import launcher, pytorch_job_launcher

__all__ = ["launcher", "pytorch_job_launcher"]
