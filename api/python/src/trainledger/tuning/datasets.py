"""Where a language model's examples come from."""

import base64
import hashlib
import io
import os
import re
import zipfile
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from ..manifests import without_empty
from .plan import Plan, Setting, companion, companion_name

_UPLOAD_MOUNT = "/mnt/trainledger-upload"
_CONFIG_MAP_BYTES = 1_000_000
_FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".arrow", ".zip", ".gz")


@dataclass(frozen=True)
class HubDataset:
    """A data set on the Hugging Face hub. With `split`, such as "train[:1000]", only that part is used."""

    name: str
    _: KW_ONLY
    config: str | None = None
    split: str | None = None
    revision: str | None = None


@dataclass(frozen=True)
class S3:
    """An object or a folder. Without keys, the pod's own AWS credentials are used."""

    uri: str
    _: KW_ONLY
    endpoint_url: str | None = None
    region: str | None = None
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not re.match(r"s3://[\w.-]+(/|$)", self.uri):
            raise ValueError("an S3 address has the form s3://BUCKET/KEY")
        if bool(self.access_key) != bool(self.secret_key):
            raise ValueError("give both access_key and secret_key, or neither")


Dataset = str | os.PathLike[str] | HubDataset | S3


def provide(dataset: Dataset, plan: Plan, setting: Setting) -> tuple[str, dict[str, Any]]:
    """The initializer's provider and its parameters. What they need in the pod is added to the plan."""
    source = _resolve(dataset)
    if isinstance(source, HubDataset):
        parts = {"repo_id": source.name, "config": source.config, "split": source.split, "revision": source.revision}
        return "hf", without_empty(parts)
    if isinstance(source, S3):
        if source.access_key and source.secret_key:
            plan.secrets |= {"AWS_ACCESS_KEY_ID": source.access_key, "AWS_SECRET_ACCESS_KEY": source.secret_key}
        bucket, _, key = source.uri.removeprefix("s3://").partition("/")
        place = {"endpoint_url": source.endpoint_url, "region_name": source.region}
        return "s3", without_empty({"bucket_name": bucket, "file_key": key} | place)
    files = _files(source)
    if not setting.local:
        plan.objects.append(companion("ConfigMap", setting.study, binaryData={"data.zip": _packed(source, files)}))
        plan.mounts[_UPLOAD_MOUNT] = {"configMap": {"name": companion_name(setting.study)}}
    # By the digest, a later study of this name knows whether the volume's copy is still good.
    return "files", {"path": str(source) if setting.local else f"{_UPLOAD_MOUNT}/data.zip", "digest": _digest(files)}


def is_hub_name(text: str) -> bool:
    return re.fullmatch(r"(hf://)?\w[\w.-]*(/\w[\w.-]*)?", text) is not None


def _resolve(dataset: Dataset) -> Path | HubDataset | S3:
    if isinstance(dataset, HubDataset | S3):
        return dataset
    if isinstance(dataset, str) and dataset.startswith("s3://"):
        return S3(dataset)
    if not isinstance(dataset, str | os.PathLike) or dataset == "":
        raise TypeError(f"a data set is a name on the hub, a path, a HubDataset or an S3, not {dataset!r:.60}")
    path = Path(dataset).expanduser()
    if path.exists():
        return path.absolute()
    if isinstance(dataset, str) and is_hub_name(dataset) and path.suffix not in _FILE_SUFFIXES:
        return HubDataset(dataset.removeprefix("hf://"))
    raise FileNotFoundError(f"there is no file or folder {path.absolute()} to take the data set from")


def _files(path: Path) -> dict[str, Path]:
    if path.is_file():
        return {path.name: path}
    named = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*")) if file.is_file()}
    files = {name: file for name, file in named.items() if "/." not in f"/{name}"}
    if not files:
        raise ValueError(f"the data set's folder {path} has no files")
    return files


def _digest(files: dict[str, Path]) -> str:
    digest = hashlib.sha256()
    for name, path in files.items():
        with path.open("rb") as file:
            digest.update(os.fsencode(name) + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _packed(source: Path, files: dict[str, Path]) -> str:
    too_large = ValueError(
        f"{source} is too large to send to a cluster, where local files may take {_CONFIG_MAP_BYTES:,} bytes when "
        "compressed; put the data set on S3 or the hub"
    )
    # No text compresses this well, so a huge file is not read to find that out.
    if sum(file.stat().st_size for file in files.values()) > 100 * _CONFIG_MAP_BYTES:
        raise too_large
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, file in files.items():
            # A ZipInfo has a fixed date, so the same files give the same ConfigMap.
            archive.writestr(zipfile.ZipInfo(name), file.read_bytes(), zipfile.ZIP_DEFLATED)
    if packed.tell() > _CONFIG_MAP_BYTES:
        raise too_large
    return base64.b64encode(packed.getvalue()).decode()
