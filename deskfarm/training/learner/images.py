"""Prepares images as the server does. A batch holds only their files, since pixels are large."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import PIL.Image
import torch
from cachetools import LRUCache

from deskfarm.core.model import Digest, digest_of

_REMEMBERED = 4096


@dataclass(frozen=True)
class Layout:
    """How an image of some size stands in a prompt."""

    text: str
    """The text that takes the place of its one token."""
    length: int
    """How many of that text's tokens take a feature of the image."""
    grid: torch.Tensor | None
    """Its shape in patches, if the model gives each patch a position in two dimensions."""


@dataclass(frozen=True)
class EncodedImage:
    """Two are equal if their files are."""

    digest: Digest
    file: bytes = field(compare=False, repr=False)
    layout: Layout = field(compare=False)


class ImageProcessor:
    def __init__(self, processor: Any, options: Mapping[str, Any], token_id: int) -> None:
        self.token: str = processor.image_token
        self.token_id = token_id
        self._processor = processor
        self._options = options
        self._layouts = LRUCache[Digest | tuple[int, int], Layout](_REMEMBERED)

    def encode(self, source: Path | bytes) -> EncodedImage:
        """Raises `OSError` or `ValueError` for an image that is damaged."""
        file = source if isinstance(source, bytes) else source.read_bytes()
        digest = digest_of(file)
        if digest not in self._layouts:
            self._layouts[digest] = self._layout(_decoded(file))
        return EncodedImage(digest, file, self._layouts[digest])

    def process(self, images: Sequence[EncodedImage], text: str = "") -> dict[str, torch.Tensor]:
        """The model's inputs for these images, in `text` or by themselves."""
        pictures = [_decoded(image.file) for image in images]
        return self._process(pictures, text or self.token * len(images))

    def _layout(self, picture: PIL.Image.Image) -> Layout:
        if picture.size not in self._layouts:
            inputs = self._process([picture], self.token)
            ids = inputs["input_ids"][0].tolist()
            text = self._processor.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
            grid = inputs.get("image_grid_thw")
            self._layouts[picture.size] = Layout(text, ids.count(self.token_id), grid)
        return self._layouts[picture.size]

    def _process(self, pictures: list[PIL.Image.Image], text: str) -> dict[str, torch.Tensor]:
        options = {"add_special_tokens": False, "return_tensors": "pt", **self._options}
        inputs = dict(self._processor(text=[text], images=[pictures], **options))
        inputs.pop("attention_mask", None)
        return inputs


def _decoded(file: bytes) -> PIL.Image.Image:
    with PIL.Image.open(io.BytesIO(file)) as opened:
        return opened.convert("RGB")
