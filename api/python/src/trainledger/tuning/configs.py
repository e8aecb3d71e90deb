"""Reads a TrainingArguments or a LoraConfig without importing its library."""

import dataclasses
import os
from collections.abc import Mapping
from enum import Enum
from typing import Any

from .spaces import Space

# The trainer sets these itself; in an object they say how the caller's machine and library happen to be.
_NOT_SENT = ("output_dir", "run_name", "logging_dir", "local_rank", "disable_tqdm", "peft_version", "runtime_config")


def fields_of(config: object, name: str) -> dict[str, object]:
    """All entries of a mapping; of an object, the fields that differ from their defaults."""
    if config is None:
        return {}
    if isinstance(config, Mapping):
        return {key: _plain(value) for key, value in config.items()}
    if not dataclasses.is_dataclass(config) or isinstance(config, type):
        raise TypeError(f"{name} must be a dictionary or the library's own object, not {config!r:.60}")
    names = [field.name for field in dataclasses.fields(config) if field.init]
    # Transformers 4 has no default for output_dir.
    default = type(config)(**{key: getattr(config, key) for key in names if key == "output_dir"})
    given = {key: _plain(getattr(config, key)) for key in names if key not in _NOT_SENT}
    return {key: value for key, value in given.items() if value != _plain(getattr(default, key))}


def _plain(value: Any) -> object:
    if isinstance(value, Space):
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return value
