"""Turns examples into tensors. Only chats are tokenised: a rollout keeps the server's tokens."""

import io
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import PIL.Image
import torch

from deskfarm.core.errors import BadInput
from deskfarm.training.examples import ChatExample, Example, RolloutExample
from deskfarm.training.learner.templates import ChatTemplate

_IMAGE_MASKS = ("mm_token_type_ids", "token_type_ids")
_TOKENIZER_MISMATCH = (
    "the trainer's tokenizer differs from the server's: {}. Serve the same files that "
    "policy.model names"
)


class UnusableExample(Exception):
    """This one example cannot be trained on, though the rest of its batch can."""


@dataclass(frozen=True)
class Encoded:
    inputs: dict[str, torch.Tensor]
    reply_length: int


class Encoder:
    def __init__(self, processor: Any, config: Any, options: Mapping[str, Any]) -> None:
        self._processor = processor
        self._tokenizer = processor.tokenizer
        self._template = ChatTemplate(processor)
        self._options = options
        self._image_id = config.image_token_id
        self._vocabulary = config.get_text_config().vocab_size
        self._context = getattr(config.get_text_config(), "max_position_embeddings", None)

    def encode(self, example: Example) -> Encoded:
        prompt, reply, pixels = (
            self._from_chat(example)
            if isinstance(example, ChatExample)
            else self._from_rollout(example)
        )
        if not reply:
            raise UnusableExample("the reply is empty")
        if example.images and self._image_id in reply:
            raise UnusableExample("the reply holds the token that stands for an image")
        if self._context and len(prompt) + len(reply) > self._context:
            raise UnusableExample(f"longer than the model's context of {self._context} tokens")
        ids = torch.tensor([[*prompt, *reply]])
        masks = {name: (ids == self._image_id).long() for name in _IMAGE_MASKS if name in pixels}
        return Encoded({**pixels, **masks, "input_ids": ids}, len(reply))

    def dummy(self) -> Encoded:
        """The smallest input, for a process that must keep in step while it has no example."""
        return Encoded({"input_ids": torch.full((1, 2), self._tokenizer.eos_token_id)}, 1)

    def check_tokens(self, example: RolloutExample, text: str) -> None:
        """Raises `BadInput` if the server's tokens mean something else to this tokenizer."""
        highest = max([*example.prompt_token_ids, *example.token_ids])
        if highest >= self._vocabulary:
            found = f"the server used token {highest}, and the model has {self._vocabulary}"
            raise BadInput(_TOKENIZER_MISMATCH.format(found))
        ours = self._tokenizer.decode(example.prompt_token_ids)
        if _normalised(text) not in _normalised(ours):
            found = f"a prompt that holds {text!r:.60} there ends in {ours[-60:]!r} here"
            raise BadInput(_TOKENIZER_MISMATCH.format(found))
        self._from_rollout(example)

    def _from_rollout(
        self, example: RolloutExample
    ) -> tuple[Sequence[int], Sequence[int], dict[str, Any]]:
        pixels: dict[str, Any] = {}
        if example.images:
            ours, pixels = self._process(
                self._processor.image_token * len(example.images), example.images
            )
            here, there = ours.count(self._image_id), example.prompt_token_ids.count(self._image_id)
            if here != there:
                raise BadInput(
                    f"the server made {there} tokens of a prompt's images, and the trainer "
                    f"{here}: set learner.processor to the server's --mm-processor-kwargs"
                )
        return example.prompt_token_ids, example.token_ids, pixels

    def _from_chat(self, chat: ChatExample) -> tuple[Sequence[int], Sequence[int], dict[str, Any]]:
        """The prompt and the reply are tokenised separately, as a server tokenises them."""
        prompt, reply = self._template.split(chat)
        try:
            ids, pixels = self._process(prompt, chat.images)
        except (OSError, ValueError) as error:
            raise UnusableExample(f"{chat.where}: {error}") from error
        return ids, self._tokenizer.encode(reply, add_special_tokens=False), pixels

    def _process(
        self, text: str, images: Sequence[Path | bytes]
    ) -> tuple[list[int], dict[str, Any]]:
        if not images:
            return self._tokenizer.encode(text, add_special_tokens=False), {}
        batch = self._processor(
            text=[text],
            images=[[_open(image) for image in images]],
            add_special_tokens=False,
            return_tensors="pt",
            **self._options,
        )
        batch.pop("attention_mask", None)
        return batch.pop("input_ids")[0].tolist(), dict(batch)


def _open(image: Path | bytes) -> PIL.Image.Image:
    with PIL.Image.open(io.BytesIO(image) if isinstance(image, bytes) else image) as opened:
        return opened.convert("RGB")


def _normalised(text: str) -> str:
    """Only letters and digits are compared, because templates trim text and tokenizers normalise
    it.
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
