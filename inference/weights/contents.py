"""Reads what a folder of weights holds, as vLLM would find it, without reading any tensor."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, TypeAdapter

from deskfarm.core import limits
from deskfarm.core.errors import BadInput
from deskfarm.core.folders import Manifest
from deskfarm.core.weights import ADAPTER_CONFIG, Kind
from deskfarm.store import chunking

_CONFIG, _INDEX = "config.json", "model.safetensors.index.json"
_JSON_BYTES = 32 * limits.MIB


class Tensor(BaseModel):
    """An entry in the header of a safetensors file."""

    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


_HEADER = TypeAdapter(dict[str, Tensor])


@dataclass(frozen=True)
class Contents:
    kind: Kind
    config: Mapping[str, Any]
    """The adapter's or the model's configuration."""
    tensors: Mapping[str, Tensor]


@dataclass(frozen=True)
class Files:
    """The files at the top of a folder, on a disk or in the store."""

    where: str
    sizes: Mapping[str, int]
    head: Callable[[str, int], bytes]
    """Reads up to so many bytes from the start of a file."""

    @classmethod
    def on_disk(cls, folder: Path) -> Self:
        def head(name: str, size: int) -> bytes:
            try:
                with (folder / name).open("rb") as file:
                    return file.read(size)
            except OSError as error:
                raise BadInput(f"{folder / name} cannot be read: {error.strerror}") from error

        try:
            sizes = {path.name: path.stat().st_size for path in folder.iterdir() if path.is_file()}
        except OSError as error:
            raise BadInput(f"{folder} is not a folder to read: {error.strerror}") from error
        return cls(str(folder), sizes, head)

    @classmethod
    def stored(cls, where: str, manifest: Manifest, read_part: chunking.ReadPart) -> Self:
        sizes = {file.path: file.size for file in manifest.files if "/" not in file.path}
        return cls(where, sizes, partial(chunking.head, manifest, read_part))


def read_contents(files: Files) -> Contents:
    """Raises `BadInput` unless the folder is a complete LoRA adapter or model in safetensors."""
    if ADAPTER_CONFIG in files.sizes:
        config = _read_json(files, ADAPTER_CONFIG)
        if (method := config.get("peft_type")) != "LORA":
            raise BadInput(f"{files.where}/{ADAPTER_CONFIG}: peft_type is {method!r}, not 'LORA'")
        return Contents("lora", config, _read_header(files, "adapter_model.safetensors"))
    if _CONFIG not in files.sizes:
        raise BadInput(
            f"{files.where} has neither {ADAPTER_CONFIG} nor {_CONFIG}: give the folder that "
            "save_pretrained wrote"
        )
    return Contents("full", _read_json(files, _CONFIG), _read_shards(files))


def find_base(model: str) -> Contents | None:
    """The model in this folder, or under this name in the Hugging Face cache, if it is there."""
    with suppress(OSError, ValueError):
        for folder in [Path(model)] if Path(model).is_dir() else _snapshots(model):
            with suppress(BadInput):
                if (contents := read_contents(Files.on_disk(folder))).kind == "full":
                    return contents
    return None


def _snapshots(model: str) -> list[Path]:
    """The main branch comes first, and then the newest. A download of one commit has no branch."""
    cached = _hub_cache() / f"models--{model.replace('/', '--')}"
    main = [ref.read_text().strip() for ref in cached.glob("refs/main")]
    found = cached.glob("snapshots/*")
    return sorted(found, key=lambda each: (each.name not in main, -each.stat().st_mtime))


def _hub_cache() -> Path:
    """Only the trainer's extra installs `huggingface_hub`, which would know."""
    caches = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"))
    home = Path(os.environ.get("HF_HOME", caches / "huggingface"))
    return Path(os.environ.get("HF_HUB_CACHE", home / "hub")).expanduser()


def _read_shards(files: Files) -> dict[str, Tensor]:
    """vLLM loads the files that the index names, or else every safetensors file."""
    listed = {}
    shards = {"model.safetensors", *(n for n in files.sizes if n.endswith(".safetensors"))}
    if _INDEX in files.sizes:
        listed = _read_json(files, _INDEX).get("weight_map", {})
        if not isinstance(listed, dict) or not listed:
            raise BadInput(f"{files.where}/{_INDEX} has no weight_map")
        shards = set(map(str, listed.values()))
    tensors: dict[str, Tensor] = {}
    for shard in sorted(shards):
        header = _read_header(files, shard)
        if twice := header.keys() & tensors.keys():
            raise BadInput(f"{files.where}/{shard} has {min(twice)}, and so has another file there")
        tensors |= header
    if absent := listed.keys() - tensors.keys():
        raise BadInput(f"{files.where}/{_INDEX} lists {min(absent)}, which no shard holds")
    return tensors


def _read_json(files: Files, name: str) -> dict[str, Any]:
    try:
        fields = json.loads(files.head(name, _JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{files.where}/{name} cannot be read: {error}") from error
    if not isinstance(fields, dict):
        raise BadInput(f"{files.where}/{name} must hold a JSON object")
    return fields


def _read_header(files: Files, name: str) -> dict[str, Tensor]:
    """A safetensors file is a header's length, a JSON header, and the tensors' bytes."""
    path = f"{files.where}/{name}"
    if name not in files.sizes:
        raise BadInput(
            f"{path} cannot be read, as it is absent: weights are published as safetensors"
        )
    start = 8 + int.from_bytes(files.head(name, 8), "little")
    try:
        entries = json.loads(files.head(name, min(start, _JSON_BYTES))[8:])
        entries.pop("__metadata__", None)
        header = _HEADER.validate_python(entries)
        end = start + max(tensor.data_offsets[1] for tensor in header.values())
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput(f"{path} is not a safetensors file with tensors in it") from error
    if (missing := end - files.sizes[name]) > 0:
        raise BadInput(f"{path} lacks its last {missing:,} bytes: was it saved to the end?")
    return header
