"""What `policy.server_args` has decided already, and the flags that a plan adds to those."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, Json, JsonValue

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model
from deskfarm.inference.serving import command
from deskfarm.training.memory.inputs import Gpu

_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
"""The values that `--max-lora-rank` takes."""
_SUFFIXES = {"k": 10**3, "m": 10**6, "K": 2**10, "M": 2**20}


def _length(text: str) -> str | int:
    if found := re.fullmatch(r"(\d+(?:\.\d+)?)([kmKM])", text):
        return int(float(found[1]) * _SUFFIXES[found[2]])
    return -1 if text == "auto" else text


class ServerFlags(Model):
    """Each field is the flag of `vllm serve` that has its name, or None if that was not given."""

    gpu_memory_utilization: float | None = Field(None, gt=0, le=1)
    max_model_len: Annotated[int, BeforeValidator(_length)] | None = Field(None, ge=-1)
    """With -1, vLLM chooses."""
    device_ids: str | None = None
    tensor_parallel_size: int | None = Field(None, ge=1)
    pipeline_parallel_size: int | None = Field(None, ge=1)
    data_parallel_size: int | None = Field(None, ge=1)
    max_lora_rank: int | None = None
    mm_processor_kwargs: Json[dict[str, JsonValue]] | None = None

    @classmethod
    def of(cls, words: Sequence[str]) -> Self:
        given = {name: command.value(words, _flag(name)) for name in cls.model_fields}
        try:
            return cls.checked({name: text for name, text in given.items() if text is not None})
        except BadInput as error:
            raise BadInput(f"policy.server_args: {error}") from error

    @property
    def gpu_count(self) -> int | None:
        """The number of GPUs that these flags make vLLM take, if they decide it."""
        sizes = (self.tensor_parallel_size, self.pipeline_parallel_size, self.data_parallel_size)
        tensor, pipeline, data = (size or 1 for size in sizes)
        return tensor * pipeline * data if any(sizes) else None

    def devices(self, gpus: Sequence[Gpu]) -> tuple[int, ...]:
        """The places among `gpus` of those that `--device-ids` names."""
        known = {key: n for n, gpu in enumerate(gpus) for key in (str(n), gpu.uuid)}
        named = [part.strip() for part in self.device_ids.split(",")] if self.device_ids else []
        if unknown := [name for name in named if name not in known]:
            raise BadInput(
                f"policy.server_args: --device-ids has {unknown[0]!r:.60}, and the GPUs that "
                f"CUDA_VISIBLE_DEVICES leaves are numbered 0 to {len(gpus) - 1}"
            )
        return tuple(dict.fromkeys(known[name] for name in named))

    def lora_rank(self, rank: int) -> int:
        """The `--max-lora-rank` with which vLLM takes an adapter of this rank."""
        limit = self.max_lora_rank or next((r for r in _LORA_RANKS if r >= rank), _LORA_RANKS[-1])
        if rank > limit:
            raise BadInput(
                f"learner.lora.rank: the adapter's rank is {rank}, and vLLM takes up to {limit}"
                + (": raise --max-lora-rank in policy.server_args" if self.max_lora_rank else "")
            )
        return limit

    def completed_by(self, chosen: Mapping[str, object]) -> list[str]:
        """The flags for what the plan has chosen, without those that the user gave."""
        return [
            f"{_flag(name)}={json.dumps(value) if isinstance(value, dict) else value}"
            for name, value in chosen.items()
            if getattr(self, name) is None
        ]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
