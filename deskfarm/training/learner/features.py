"""Runs the vision tower on each image once, however many prompts and passes show it."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import torch
from cachetools import LRUCache

from deskfarm.core.limits import MIB
from deskfarm.training.learner.images import EncodedImage, ImageProcessor
from deskfarm.training.learner.sizes import FEATURE_CACHE_BYTES

_BETWEEN_BATCHES = 32 * MIB
"""The newest features outlast their batch, since a desktop's first screen comes again and again."""

_TOWER_INPUTS = ("pixel_values", "pixel_attention_mask", "image_grid_thw")

Levels = list[torch.Tensor]
"""An image's embeddings, and then any features that DeepStack adds to the first layers."""


class ImageFeatures:
    """A frozen tower's features wait in host memory. One that learns runs for each micro-batch."""

    def __init__(self, model: Any, processor: ImageProcessor, *, is_frozen: bool) -> None:
        self._model = model
        self._processor = processor
        self._is_frozen = is_frozen
        self._cache = LRUCache[str, Levels](FEATURE_CACHE_BYTES, _size)
        # Its thread uses only the processor, and examples are tokenised before it has any work.
        self._preparer = ThreadPoolExecutor(1, "pixels")
        self._pixels: dict[EncodedImage, Future[dict[str, torch.Tensor]]] = {}

    def prepare(self, images: Iterable[EncodedImage]) -> None:
        """Starts to decode and resize images that will be wanted soon."""
        for image in images:
            if image.digest not in self._cache and image not in self._pixels:
                self._pixels[image] = self._preparer.submit(self._processor.process, [image])

    def of(self, images: Sequence[EncodedImage], device: torch.device) -> SimpleNamespace:
        """The features, in the form that a model takes among its `mm_encoder_outputs`."""
        levels = {image: self._levels(image, device) for image in dict.fromkeys(images)}
        embeddings, *deeper = zip(*(levels[image] for image in images), strict=True)
        is_tiled = embeddings[0].ndim == 3
        return SimpleNamespace(
            pooler_output=torch.cat(embeddings) if is_tiled else embeddings,
            deepstack_features=deeper,
        )

    def end_batch(self) -> None:
        self._pixels.clear()
        while self._cache.currsize > _BETWEEN_BATCHES:
            self._cache.popitem()

    def _levels(self, image: EncodedImage, device: torch.device) -> Levels:
        if (cached := self._cache.get(image.digest)) is not None:
            return [level.to(device) for level in cached]
        self.prepare([image])
        pixels = self._pixels.pop(image).result()
        inputs = {name: pixels[name].to(device) for name in _TOWER_INPUTS if name in pixels}
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self._is_frozen):
            output = self._model.get_image_features(**inputs, return_dict=True)
        parts = [output.pooler_output, *(output.get("deepstack_features") or ())]
        levels = [part if torch.is_tensor(part) else torch.cat(part) for part in parts]
        if self._is_frozen:
            self._cache[image.digest] = [level.cpu() for level in levels]
        return levels


def _size(levels: Levels) -> int:
    return sum(level.nbytes for level in levels)
