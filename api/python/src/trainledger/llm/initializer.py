"""Puts a study's model and data set on its volume, unless another trial has. Takes Kubeflow's initializer's flags."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import datasets
import huggingface_hub.utils

from .errors import exit_on_bad_input
from .flags import json_object
from .once import fill_once
from .sources import DATASET_PROVIDERS, fetch_dataset, fetch_model

# Credentials are not written to the volume, and the rest does not change what is fetched.
_NOT_THE_SOURCE = ("access_token", "access_key", "secret_key", "transformer_type", "num_labels")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model_provider", choices=["hf"])
    parser.add_argument("--model_provider_parameters", type=json_object, default={}, metavar="JSON")
    parser.add_argument("--dataset_provider", choices=list(DATASET_PROVIDERS))
    parser.add_argument("--dataset_provider_parameters", type=json_object, default={}, metavar="JSON")
    parser.add_argument("--model_dir", type=Path, default="/workspace/model")
    parser.add_argument("--dataset_dir", type=Path, default="/workspace/dataset")


def initialize(flags: argparse.Namespace) -> None:
    datasets.disable_progress_bars()
    huggingface_hub.utils.disable_progress_bars()
    model, data, provider = flags.model_provider_parameters, flags.dataset_provider_parameters, flags.dataset_provider
    # The data set is first, since it is likelier to be wrong and quicker to fetch.
    if provider:
        fetched = fill_once(flags.dataset_dir, _source(data), lambda *paths: fetch_dataset(provider, data, *paths))
        print("Fetched the data set" if fetched else "The data set is already on the volume", flush=True)
    if flags.model_provider and not is_folder(model.get("model_uri", "")):
        fetched = fill_once(flags.model_dir, _source(model), lambda target, _: fetch_model(model, target))
        print("Fetched the model" if fetched else "The model is already on the volume", flush=True)


def is_folder(model_uri: str) -> bool:
    """A model in a folder is read where it is."""
    return model_uri.startswith("/")


def _source(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if name not in _NOT_THE_SOURCE}


def main() -> None:
    parser = argparse.ArgumentParser("trainledger.llm.initializer", description=__doc__, allow_abbrev=False)
    add_flags(parser)
    flags = parser.parse_args()
    if not flags.model_provider and not flags.dataset_provider:
        parser.error("give --model_provider, --dataset_provider or both")
    with exit_on_bad_input():
        initialize(flags)


if __name__ == "__main__":
    main()
