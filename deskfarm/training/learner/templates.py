"""Writes a chat with the model's own template, as the prompt and the reply that continues it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jinja2

from deskfarm.core.calls import after_thinking
from deskfarm.core.errors import BadInput
from deskfarm.training.chats.thinking import split_thinking, text_of
from deskfarm.training.examples import ChatExample


class ChatTemplate:
    def __init__(self, processor: Any) -> None:
        self._processor = processor
        source = str(processor.chat_template)
        self._has_switch = "enable_thinking" in source
        self._writes_reasoning = "reasoning_content" in source

    def split(self, chat: ChatExample) -> tuple[str, str]:
        """Returns the text that a server would prompt with, and the text to learn after it.

        Tokenise the two apart. Qwen3.5's prompt ends in a line break, a reply without thinking
        begins with one, and together they would make a token that no server sends.
        """
        if self._writes_reasoning:
            chat = replace(chat, messages=[*chat.messages[:-1], _with_reasoning(chat.messages[-1])])
        prompt = self._render(chat, chat.messages[:-1], add_generation_prompt=True)
        whole = self._render(chat, chat.messages, add_generation_prompt=False)
        if not whole.startswith(prompt):
            if chat.messages[-1].get("reasoning_content") and prompt.rstrip().endswith("</think>"):
                raise BadInput(
                    f"{chat.where}: the reply has thinking, and this model's chat template turns "
                    "thinking off: set enable_thinking=true, here and where the model is served"
                )
            raise BadInput(
                f"{chat.where}: the model's chat template writes the last turn in a way that does "
                "not continue its own prompt, so the reply cannot be told apart"
            )
        if lost := self._dropped(chat, whole):
            raise BadInput(
                f"{chat.where}: the model's chat template leaves out {lost}: write that into a "
                "turn's text, or remove it"
            )
        # Templates put a newline after the end of a turn, which the model never writes.
        return prompt, whole[len(prompt) :].rstrip()

    def _dropped(self, chat: ChatExample, whole: str) -> str | None:
        """Names a part of the chat that the template ignored, as templates do with unknown fields.

        Earlier turns' thinking does not count, because many templates drop that on purpose.
        """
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

    def _render(self, chat: ChatExample, messages: Sequence[Any], **options: bool) -> str:
        if self._has_switch and chat.enable_thinking is not None:
            options["enable_thinking"] = chat.enable_thinking
        try:
            return str(self._processor.apply_chat_template(messages, tools=chat.tools, **options))
        except (jinja2.TemplateError, ValueError) as error:
            raise BadInput(
                f"{chat.where}: the model's chat template refuses it: {error}"
            ) from error


def _with_reasoning(reply: dict[str, Any]) -> dict[str, Any]:
    """Moves written thinking to its field. Some templates would put a second block before it, and
    others take all that precedes a `</think>` in a command for thinking.
    """
    written, rest = split_thinking(text_of(reply))
    reasoning = written or reply.get("reasoning_content", "")
    return reply | {"content": [{"type": "text", "text": rest}], "reasoning_content": reasoning}
