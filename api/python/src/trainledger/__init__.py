"""Run, follow and tune Kubeflow training jobs through trainledger."""

from .client import Client
from .errors import (
    ApiError,
    BadRequest,
    Conflict,
    Forbidden,
    Gone,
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
from .reporting import flush, report
from .tuning import S3, HubDataset, LanguageModel, NoResult, Tuning, Volume, choice, integer, loguniform, tune, uniform

__all__ = [
    "S3",
    "ApiError",
    "BadRequest",
    "Client",
    "Conflict",
    "Forbidden",
    "Gone",
    "HubDataset",
    "Invalid",
    "JobFailed",
    "LanguageModel",
    "LocalServiceError",
    "NoResult",
    "NotFound",
    "StudyFailed",
    "TrainledgerError",
    "Tuning",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
    "Volume",
    "WaitTimeout",
    "choice",
    "flush",
    "integer",
    "loguniform",
    "report",
    "tune",
    "uniform",
]
