"""Turns examples into tokens. Only chats are tokenised: a rollout keeps the server's tokens."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from deskfarm.core.errors import BadInput
from deskfarm.training.examples import ChatExample, Example, RolloutExample
from deskfarm.training.learner.architectures import is_packable
from deskfarm.training.learner.images import EncodedImage, ImageProcessor
from deskfarm.training.learner.templates import ChatTemplate

_TOKENIZER_MISMATCH = (
    "the trainer's tokenizer differs from the server's: {}. Serve the same files that "
    "policy.model names"
)


class UnusableExample(Exception):
    """This one example cannot be trained on, though the rest of its batch can."""


@dataclass(frozen=True)
class Encoded:
    tokens: Sequence[int]
    """The prompt's tokens, and then the reply's."""
    reply_length: int
    images: Sequence[EncodedImage] = ()


class Encoder:
    def __init__(self, processor: Any, config: Any, options: Mapping[str, Any]) -> None:
        self.images = ImageProcessor(processor, options, config.image_token_id)
        self._tokenizer = processor.tokenizer
        self._template = ChatTemplate(processor)
        self._is_packable = is_packable(config)
        self._image_id = config.image_token_id
        self._vocabulary = config.get_text_config().vocab_size
        self._context = getattr(config.get_text_config(), "max_position_embeddings", None)

    def encode(self, example: Example) -> Encoded:
        encoded = (
            self._from_chat(example)
            if isinstance(example, ChatExample)
            else self._from_rollout(example)
        )
        if not encoded.reply_length:
            raise UnusableExample("the reply is empty")
        if example.images and self._image_id in encoded.tokens[-encoded.reply_length :]:
            raise UnusableExample("the reply holds the token that stands for an image")
        if self._context and len(encoded.tokens) > self._context:
            raise UnusableExample(f"longer than the model's context of {self._context} tokens")
        return encoded

    def dummy(self) -> Encoded:
        """The smallest input, for a process that must keep in step while it has no example."""
        return Encoded([self._tokenizer.eos_token_id] * 2, 1)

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

    def _from_rollout(self, example: RolloutExample) -> Encoded:
        images = list(map(self.images.encode, example.images))
        if images:
            here = self._tokenise(self.images.token * len(images), images).count(self._image_id)
            if here != (there := example.prompt_token_ids.count(self._image_id)):
                raise BadInput(
                    f"the server made {there} tokens of a prompt's images, and the trainer "
                    f"{here}: set learner.processor to the server's --mm-processor-kwargs"
                )
        tokens = [*example.prompt_token_ids, *example.token_ids]
        return Encoded(tokens, len(example.token_ids), images)

    def _from_chat(self, chat: ChatExample) -> Encoded:
        """The prompt and the reply are tokenised separately, as a server tokenises them."""
        prompt, reply = self._template.split(chat)
        try:
            images = list(map(self.images.encode, chat.images))
            prompt_ids = self._tokenise(prompt, images)
        except (OSError, ValueError) as error:
            raise UnusableExample(f"{chat.where}: {error}") from error
        reply_ids = self._tokenise(reply)
        return Encoded([*prompt_ids, *reply_ids], len(reply_ids), images)

    def _tokenise(self, text: str, images: Sequence[EncodedImage] = ()) -> list[int]:
        """Gives each image its tokens. Where the model allows, no image is resized for that."""
        if images and not self._is_packable:
            return list(self.images.process(images, text)["input_ids"][0].tolist())
        if images:
            opening, *pieces = text.split(self.images.token)
            if len(pieces) != len(images):
                raise ValueError(f"the text places {len(pieces)} images, of {len(images)}")
            placed = zip(images, pieces, strict=True)
            text = opening + "".join(image.layout.text + piece for image, piece in placed)
        return list(self._tokenizer.encode(text, add_special_tokens=False))


def _normalised(text: str) -> str:
    """Only letters and digits are compared, because templates trim text and tokenizers normalise
    it.
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
