"""Run, follow and tune Kubeflow training jobs through trainledger."""

from .client import Client
from .errors import (
    ApiError,
    BadRequest,
    Conflict,
    Forbidden,
    Invalid,
    JobFailed,
    LocalServiceError,
    NotFound,
    StudyFailed,
    TrainledgerError,
    Unauthorized,
    Unavailable,
    Unreachable,
    WaitTimeout,
)
from .reporting import report

__all__ = [
    "ApiError",
    "BadRequest",
    "Client",
    "Conflict",
    "Forbidden",
    "Invalid",
    "JobFailed",
    "LocalServiceError",
    "NotFound",
    "StudyFailed",
    "TrainledgerError",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
    "WaitTimeout",
    "report",
]
