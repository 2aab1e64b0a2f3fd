"""The tensors of one pass through the model, which reads several examples at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from deskfarm.training.learner.encoding import Encoded
from deskfarm.training.learner.images import EncodedImage
from deskfarm.training.learner.packing import Indices, Row

_ALIGNMENT = 16
"""A GPU's attention kernel copies a mask of any other width, once for each layer."""


@dataclass(frozen=True)
class MicroBatch:
    examples: list[Encoded]
    numbers: list[int]
    """Each example's number in its batch."""
    rows: list[Row]

    @property
    def width(self) -> int:
        return -(-self.rows[0].length // _ALIGNMENT) * _ALIGNMENT

    def input_ids(self) -> torch.Tensor:
        """Padding is on the right, where no token of a causal model can see it."""
        tokens = [torch.tensor(each.tokens[:-1]) for each in self.examples]
        return self._scattered(tokens, torch.zeros(self.width, dtype=torch.long))

    def position_ids(self, model: Any) -> torch.Tensor:
        """Each token has the position that it would have in its example alone. Padding counts
        on, or transformers would take it for further sequences, and build a mask.
        """
        positions = [_positions(example, model) for example in self.examples]
        return self._scattered(positions, torch.arange(self.width))

    def attention_mask(self, dtype: torch.dtype, device: torch.device) -> torch.Tensor | None:
        """Hides a row's branches from each other. Without branches, the faster kernels can run."""
        if not self.rows[0].is_branched:
            return None
        reach = torch.arange(self.width).repeat(len(self.rows), 1)
        for line, row in zip(reach, self.rows, strict=True):
            line[: row.length] = torch.from_numpy(row.reach())
        keys = torch.arange(self.width, device=device)
        queries = keys[:, None]
        is_hidden = (queries < keys) | (queries > reach.to(device)[:, None, None, :])
        return torch.zeros_like(is_hidden, dtype=dtype).masked_fill_(is_hidden, -torch.inf)

    def images(self, image_id: int) -> list[EncodedImage]:
        """The images in the order of their tokens. One in a shared prefix comes once."""
        found = {
            int(places[start]): image
            for example, places in zip(self.examples, self._places(), strict=True)
            for image, start in zip(example.images, _image_starts(example, image_id), strict=True)
        }
        return [found[place] for place in sorted(found)]

    def predictions(self) -> torch.Tensor:
        """For each token of each reply in turn, the place that predicts it, and the token."""
        pairs = [
            np.stack([places[-each.reply_length :], each.tokens[-each.reply_length :]], axis=1)
            for each, places in zip(self.examples, self._places(), strict=True)
        ]
        return torch.from_numpy(np.concatenate(pairs))

    def _places(self) -> list[Indices]:
        """The places of each example's tokens, counted through all the rows."""
        lines = enumerate(self.rows)
        return [line * self.width + path for line, row in lines for path in row.paths.values()]

    def _scattered(self, values: Sequence[torch.Tensor], empty_row: torch.Tensor) -> torch.Tensor:
        flat = empty_row.repeat(*values[0].shape[:-1], len(self.rows))
        for places, value in zip(self._places(), values, strict=True):
            flat[..., places] = value
        return flat.unflatten(-1, (len(self.rows), self.width))


def micro_batch(rows: list[Row], batch: Sequence[Encoded]) -> MicroBatch:
    numbers = [number for row in rows for number in row.paths]
    return MicroBatch([batch[number] for number in numbers], numbers, rows)


def sequences_of(batch: Sequence[Encoded], image_id: int) -> list[Indices]:
    """What the model reads of each example, which is all but the last token. Each image has a
    token of its own here, so that prompts are shared only as far as their images are the same.
    """
    images = dict.fromkeys(image for example in batch for image in example.images)
    tokens = {image: 2**32 + number for number, image in enumerate(images)}
    sequences = [np.array(example.tokens[:-1]) for example in batch]
    for example, sequence in zip(batch, sequences, strict=True):
        sequence[_image_starts(example, image_id)] = [tokens[image] for image in example.images]
    return sequences


def _image_starts(example: Encoded, image_id: int) -> Indices:
    firsts = accumulate((image.layout.length for image in example.images), initial=0)
    return np.flatnonzero(np.array(example.tokens) == image_id)[list(firsts)[:-1]]


def _positions(example: Encoded, model: Any) -> torch.Tensor:
    """Qwen's models give each token three positions: in time, height and width."""
    ids = torch.tensor([example.tokens[:-1]])
    plain = torch.arange(ids.shape[1])
    if not hasattr(model, "get_rope_index"):
        return plain
    if not example.images:
        return plain.expand(3, -1)
    positions, _ = model.get_rope_index(
        ids,
        mm_token_type_ids=(ids == model.config.image_token_id).int(),
        image_grid_thw=torch.cat([image.layout.grid for image in example.images]),
    )
    return positions[:, 0]
