"""Writes and reads tensors unsharded, so that any number of processes can resume a checkpoint.

Every process must make each call, because a sharded tensor is gathered from all of them.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch.distributed.tensor import DTensor, distribute_tensor

_FILE_BYTES = 2**31
"""The size at which a file is closed, which bounds the memory that the writer holds."""


def local(tensor: torch.Tensor) -> torch.Tensor:
    """This process's shard of a tensor, which shares the tensor's memory."""
    return tensor.detach().to_local() if isinstance(tensor, DTensor) else tensor.detach()


def gather(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().full_tensor() if isinstance(tensor, DTensor) else tensor.detach()


def shard_like(weight: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """Places and shards a whole tensor in the same way as `weight`."""
    if isinstance(weight, DTensor):
        return distribute_tensor(tensor, weight.device_mesh, weight.placements, src_data_rank=None)
    return tensor.to(weight.device)


def write(tensors: Mapping[str, torch.Tensor], folder: Path, *, is_writer: bool) -> None:
    pending: dict[str, torch.Tensor] = {}
    size = 0
    for number, (name, sharded) in enumerate(tensors.items(), 1):
        tensor = gather(sharded)
        if not is_writer:
            continue
        pending[name], size = tensor.cpu().contiguous(), size + tensor.nbytes
        if size >= _FILE_BYTES or number == len(tensors):
            save_file(pending, folder / f"tensors-{number:06}.safetensors")
            pending, size = {}, 0


def read(folder: Path) -> Iterator[tuple[str, torch.Tensor]]:
    for path in sorted(folder.glob("tensors-*.safetensors")):
        with safe_open(path, "pt") as file:
            for name in file.keys():  # noqa: SIM118
                yield name, file.get_tensor(name)
