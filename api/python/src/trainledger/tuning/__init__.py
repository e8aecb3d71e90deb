"""Searches for the parameters of a function, or for those of a language model's fine-tuning."""

from .datasets import S3, HubDataset
from .language_model import LanguageModel
from .result import NoResult, Tuning
from .spaces import choice, integer, loguniform, uniform
from .study import tune
from .volume import Volume

__all__ = [
    "S3",
    "HubDataset",
    "LanguageModel",
    "NoResult",
    "Tuning",
    "Volume",
    "choice",
    "integer",
    "loguniform",
    "tune",
    "uniform",
]
