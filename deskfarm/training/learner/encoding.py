"""Examples as tensors. A rollout keeps the server's tokens, and only a chat is tokenised here."""

import io
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jinja2
import PIL.Image
import torch

from deskfarm.core.calls import after_thinking
from deskfarm.core.errors import BadInput
from deskfarm.training.examples import Chat, Example, Played

_IMAGE_MASKS = ("mm_token_type_ids", "token_type_ids")
_OTHER_TOKENIZER = (
    "the trainer's tokenizer differs from the server's: {}. Serve the same files that "
    "policy.model names"
)


class Unusable(Exception):
    """This one example cannot be learnt from. The rest of its batch can."""


@dataclass(frozen=True)
class Encoded:
    inputs: dict[str, torch.Tensor]
    reply_length: int


class Encoder:
    def __init__(self, processor: Any, config: Any, options: Mapping[str, Any]) -> None:
        self._processor = processor
        self._tokenizer = processor.tokenizer
        self._options = options
        self._image_id = config.image_token_id
        self._vocabulary = config.get_text_config().vocab_size
        self._context = getattr(config.get_text_config(), "max_position_embeddings", None)

    def encode(self, example: Example) -> Encoded:
        prompt, reply, pixels = (
            self._from_chat(example) if isinstance(example, Chat) else self._from_played(example)
        )
        if not reply:
            raise Unusable("the reply is empty")
        if example.images and self._image_id in reply:
            raise Unusable("the reply holds the token that stands for an image")
        if self._context and len(prompt) + len(reply) > self._context:
            raise Unusable(f"longer than the model's context of {self._context} tokens")
        ids = torch.tensor([[*prompt, *reply]])
        masks = {name: (ids == self._image_id).long() for name in _IMAGE_MASKS if name in pixels}
        return Encoded({**pixels, **masks, "input_ids": ids}, len(reply))

    def filler(self) -> Encoded:
        """The least that a process can run while the others have an example."""
        return Encoded({"input_ids": torch.full((1, 2), self._tokenizer.eos_token_id)}, 1)

    def check(self, played: Played, text: str) -> None:
        """Refuse tokens that mean something else here than they did to the server."""
        highest = max([*played.prompt_token_ids, *played.token_ids])
        if highest >= self._vocabulary:
            found = f"the server used token {highest}, and the model has {self._vocabulary}"
            raise BadInput(_OTHER_TOKENIZER.format(found))
        ours = self._tokenizer.decode(played.prompt_token_ids)
        if _legible(text) not in _legible(ours):
            found = f"a prompt that holds {text!r:.60} there ends in {ours[-60:]!r} here"
            raise BadInput(_OTHER_TOKENIZER.format(found))
        self._from_played(played)

    def _from_played(self, played: Played) -> tuple[Sequence[int], Sequence[int], dict[str, Any]]:
        pixels: dict[str, Any] = {}
        if played.images:
            ours, pixels = self._process(
                self._processor.image_token * len(played.images), played.images
            )
            here, there = ours.count(self._image_id), played.prompt_token_ids.count(self._image_id)
            if here != there:
                raise BadInput(
                    f"the server made {there} tokens of a prompt's images, and the trainer "
                    f"{here}: set learner.processor to the server's --mm-processor-kwargs"
                )
        return played.prompt_token_ids, played.token_ids, pixels

    def _from_chat(self, chat: Chat) -> tuple[Sequence[int], Sequence[int], dict[str, Any]]:
        """Prompt and reply are tokenised apart, as they are when the model is served."""
        prompt = self._render(chat, chat.messages[:-1], add_generation_prompt=True)
        whole = self._render(chat, chat.messages, add_generation_prompt=False)
        if not whole.startswith(prompt):
            raise BadInput(
                f"{chat.where}: the model's chat template writes the last turn in a way that does "
                "not continue its own prompt, so the reply cannot be told apart"
            )
        if lost := self._left_out(chat, whole):
            raise BadInput(
                f"{chat.where}: the model's chat template leaves out {lost}: write that into a "
                "turn's text, or remove it"
            )
        try:
            ids, pixels = self._process(prompt, chat.images)
        except (OSError, ValueError) as error:
            raise Unusable(f"{chat.where}: {error}") from error
        # Templates put a newline after the end of a turn, which the model never writes.
        reply = self._tokenizer.encode(whole[len(prompt) :].rstrip(), add_special_tokens=False)
        return ids, reply, pixels

    def _left_out(self, chat: Chat, whole: str) -> str | None:
        """Templates pass over what they do not know. Many rightly drop earlier turns' thinking."""
        for number, message in enumerate(chat.messages):
            texts = (after_thinking(part.get("text", "")) for part in message["content"])
            if any(text not in whole for text in texts):
                return f"the {message['role']}'s turn, messages[{number}]"
        if chat.messages[-1].get("reasoning_content", "").strip() not in whole:
            return "the reply's reasoning"
        if chat.tools and self._render(replace(chat, tools=None), chat.messages) == whole:
            return "`tools`"
        plain = [{k: v for k, v in turn.items() if k != "tool_calls"} for turn in chat.messages]
        if plain != list(chat.messages) and self._render(chat, plain) == whole:
            return "`tool_calls`"
        return None

    def _render(self, chat: Chat, messages: Sequence[Any], **options: bool) -> str:
        try:
            return str(self._processor.apply_chat_template(messages, tools=chat.tools, **options))
        except (jinja2.TemplateError, ValueError) as error:
            raise BadInput(
                f"{chat.where}: the model's chat template refuses it: {error}"
            ) from error

    def _process(
        self, text: str, images: Sequence[Path | bytes]
    ) -> tuple[list[int], dict[str, Any]]:
        if not images:
            return self._tokenizer.encode(text, add_special_tokens=False), {}
        made = self._processor(
            text=[text],
            images=[[_open(image) for image in images]],
            add_special_tokens=False,
            return_tensors="pt",
            **self._options,
        )
        made.pop("attention_mask", None)
        return made.pop("input_ids")[0].tolist(), dict(made)


def _open(image: Path | bytes) -> PIL.Image.Image:
    with PIL.Image.open(io.BytesIO(image) if isinstance(image, bytes) else image) as opened:
        return opened.convert("RGB")


def _legible(text: str) -> str:
    """Templates trim text, and tokenizers normalise it."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
