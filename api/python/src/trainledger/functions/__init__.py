"""Sends a Python function, with all that it refers to, to a job."""

from .command import function_command
from .pickling import FromEnvironment

__all__ = ["FromEnvironment", "function_command"]
