"""Wraps a model so that it returns the logprob of each token of a micro-batch's replies."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import peft
import torch
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint

from deskfarm.training.learner import architectures
from deskfarm.training.learner.architectures import vision_weights
from deskfarm.training.learner.encoding import Encoded
from deskfarm.training.learner.features import ImageFeatures
from deskfarm.training.learner.images import ImageProcessor
from deskfarm.training.learner.micro_batches import MicroBatch, micro_batch, sequences_of
from deskfarm.training.learner.packing import pack
from deskfarm.training.learner.sizes import LOGIT_TOKENS

_IMAGE_MASKS = {"mm_token_type_ids", "token_type_ids"}


class LogprobModel(torch.nn.Module):  # type: ignore[misc]
    """Reads one example at a time, through the model's own `forward`, which suits any model."""

    def __init__(self, model: Any, images: ImageProcessor, temperature: float) -> None:
        super().__init__()
        self.model = model
        self._images = images
        self._temperature = temperature

    def split(self, batch: Sequence[Encoded]) -> list[MicroBatch]:
        return [MicroBatch([example], [number], []) for number, example in enumerate(batch)]

    def prepared(self, micro_batches: Sequence[MicroBatch]) -> Iterator[MicroBatch]:
        """Yields each micro-batch, while whatever can be is made ready for the next."""
        yield from micro_batches

    def end_batch(self) -> None:
        """Frees what was kept for the passes over one batch."""

    def forward(self, batch: MicroBatch, device: torch.device) -> torch.Tensor:
        """Returns the logprobs of the examples' replies, one reply after another."""
        # Processes must agree on which weights have a gradient, and only some may see an image.
        trainable = [weight for weight in vision_weights(self.model) if weight.requires_grad]
        return self._logprobs(batch, device) + sum(0 * each.flatten()[0] for each in trainable)

    def _logprobs(self, batch: MicroBatch, device: torch.device) -> torch.Tensor:
        [example] = batch.examples
        ids, length = torch.tensor([example.tokens]), example.reply_length
        inputs = self._images.process(example.images) if example.images else {}
        inputs |= dict.fromkeys(_IMAGE_MASKS & inputs.keys(), (ids == self._images.token_id).long())
        inputs = {name: tensor.to(device) for name, tensor in (inputs | {"input_ids": ids}).items()}
        logits = self.model(**inputs, logits_to_keep=length + 1, use_cache=False).logits[0, :-1]
        return self._of_tokens(logits, inputs["input_ids"][0, -length:])

    def _of_tokens(self, logits: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        return -cross_entropy(logits.float() / self._temperature, tokens, reduction="none")


class PackedLogprobModel(LogprobModel):
    """Computes a shared prefix once, an image's features once, and only the replies' logits."""

    def __init__(
        self,
        model: Any,
        images: ImageProcessor,
        temperature: float,
        budget: int,
        dtype: torch.dtype,
    ) -> None:
        super().__init__(model, images, temperature)
        is_frozen = not any(weight.requires_grad for weight in vision_weights(model))
        self._features = ImageFeatures(self._body, images, is_frozen=is_frozen)
        self._pack = partial(pack, budget=budget, break_even=architectures.break_even(model))
        self._dtype = dtype

    def split(self, batch: Sequence[Encoded]) -> list[MicroBatch]:
        """An example with an image's token but no image stays apart from the others, since the
        model would look for features to put there.
        """
        image_id = self._images.token_id
        sequences = dict(enumerate(sequences_of(batch, image_id)))
        strays = [n for n, each in enumerate(batch) if not each.images and image_id in each.tokens]
        apart = {number: sequences.pop(number) for number in strays}
        return [micro_batch(rows, batch) for rows in (*self._pack(sequences), *self._pack(apart))]

    def prepared(self, micro_batches: Sequence[MicroBatch]) -> Iterator[MicroBatch]:
        for number, current in enumerate(micro_batches):
            for soon in micro_batches[number : number + 2]:
                self._features.prepare(soon.images(self._images.token_id))
            yield current

    def end_batch(self) -> None:
        self._features.end_batch()

    @property
    def _body(self) -> Any:
        """The model without its head. PEFT has put any adapter inside it."""
        is_adapted = isinstance(self.model, peft.PeftModel)
        return (self.model.get_base_model() if is_adapted else self.model).model

    def _logprobs(self, batch: MicroBatch, device: torch.device) -> torch.Tensor:
        images = batch.images(self._images.token_id)
        hidden = self._body(
            input_ids=batch.input_ids().to(device),
            position_ids=batch.position_ids(self._body).to(device),
            attention_mask=batch.attention_mask(self._dtype, device),
            mm_encoder_outputs={"image": self._features.of(images, device)} if images else None,
            use_cache=False,
        ).last_hidden_state.flatten(0, 1)
        distinct, order = batch.predictions().to(device).unique(dim=0, return_inverse=True)
        parts = distinct.split(LOGIT_TOKENS)
        *earlier, last = [(hidden[part[:, 0]], part[:, 1]) for part in parts]
        recomputed = [checkpoint(self._head, *part, use_reentrant=False) for part in earlier]
        return torch.cat([*recomputed, self._head(*last)])[order]

    def _head(self, hidden: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        return self._of_tokens(self.model.get_output_embeddings()(hidden), tokens)
