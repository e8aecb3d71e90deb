"""Fetches a model or a data set. The parameters are those of Kubeflow's storage initializer, and a few more."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import datasets
import huggingface_hub

from .errors import BadInput

Parameters = Mapping[str, Any]

# Else every load, even of local files, is reported to a counter on the internet.
datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False

_TOKENIZER_AND_CONFIG = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".codes")


def model_name(uri: str) -> str:
    return uri.removeprefix("hf://")


def fetch_model(parameters: Parameters, target: Path) -> None:
    """Takes one format of the weights, since a repository often has several."""
    name = model_name(_required(parameters, "model_uri"))
    options = {"revision": parameters.get("revision"), "token": parameters.get("access_token")}
    files = [file for file in huggingface_hub.list_repo_files(name, **options) if "/" not in file]
    weights = [file for file in files if file.startswith("model") and file.endswith(".safetensors")]
    weights = weights or [file for file in files if file.startswith("pytorch_model") and file.endswith(".bin")]
    if not weights:
        raise BadInput(f"{name} has no PyTorch weights")
    for file in weights + [file for file in files if file.endswith(_TOKENIZER_AND_CONFIG)]:
        huggingface_hub.hf_hub_download(name, file, local_dir=target, **options)


def fetch_dataset(provider: str, parameters: Parameters, target: Path, scratch: Path) -> None:
    """Whatever its source, the data set is saved in the form that `load_from_disk` reads."""
    DATASET_PROVIDERS[provider](parameters, scratch).save_to_disk(str(target))


def _from_hub(parameters: Parameters, scratch: Path) -> Any:
    return datasets.load_dataset(
        _required(parameters, "repo_id"),
        name=parameters.get("config"),
        split=parameters.get("split"),
        revision=parameters.get("revision"),
        token=parameters.get("access_token"),
        cache_dir=str(scratch / "cache"),
    )


def _from_s3(parameters: Parameters, scratch: Path) -> Any:
    import boto3

    session = boto3.Session(
        aws_access_key_id=parameters.get("access_key"),
        aws_secret_access_key=parameters.get("secret_key"),
        region_name=parameters.get("region_name"),
    )
    s3 = session.resource("s3", endpoint_url=parameters.get("endpoint_url"))
    bucket, prefix = s3.Bucket(_required(parameters, "bucket_name")), parameters.get("file_key", "")
    keys = [item.key for item in bucket.objects.filter(Prefix=prefix) if not item.key.endswith("/")]
    for key, name in _file_names(keys, prefix, f"s3://{bucket.name}/{prefix}").items():
        file = scratch / "files" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        bucket.download_file(key, str(file))
    return _load_folder(scratch / "files", scratch)


def _file_names(keys: list[str], prefix: str, uri: str) -> dict[str, PurePosixPath]:
    """The prefix is one object, or else a folder: `data` does not also mean `data-old/`."""
    if prefix in keys:
        keys, folder = [prefix], prefix[: prefix.rfind("/") + 1]
    else:
        folder = prefix.rstrip("/") + "/" if prefix else ""
    names = {key: PurePosixPath(key.removeprefix(folder)) for key in keys if key.startswith(folder)}
    if not names:
        raise BadInput(f"there is no object or folder {uri}")
    for key, name in names.items():
        if name.is_absolute() or ".." in name.parts:
            raise BadInput(f"the object {key!r} of {uri} would be written outside the data set's folder")
    return names


def _from_files(parameters: Parameters, scratch: Path) -> Any:
    path = Path(_required(parameters, "path"))
    if path.is_dir():
        return _load_folder(path, scratch)
    if not path.is_file():
        raise BadInput(f"there is no file or folder {path}")
    folder = scratch / "files"
    folder.mkdir()
    if path.suffix == ".zip":
        shutil.unpack_archive(path, folder)
    else:
        shutil.copy(path, folder)
    return _load_folder(folder, scratch)


def _load_folder(folder: Path, scratch: Path) -> Any:
    if (folder / "dataset_dict.json").exists() or (folder / "state.json").exists():
        return datasets.load_from_disk(str(folder))
    try:
        return datasets.load_dataset(str(folder), cache_dir=str(scratch / "cache"))
    except FileNotFoundError as error:
        raise BadInput("the data set has no text, CSV, JSON or Parquet file") from error


def _required(parameters: Parameters, name: str) -> str:
    if not parameters.get(name):
        raise BadInput(f"the provider's parameters lack {name}")
    return str(parameters[name])


DATASET_PROVIDERS: dict[str, Callable[[Parameters, Path], Any]] = {
    "hf": _from_hub,
    "s3": _from_s3,
    "files": _from_files,
}
