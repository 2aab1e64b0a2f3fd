"""The thinking in a reply that is learnt, and the setting of the chat template's switch for it."""

import random
from dataclasses import replace
from typing import Any

from deskfarm.training.examples import ChatExample


def split_thinking(text: str) -> tuple[str, str]:
    """Returns the thinking that is written in a reply, and the rest. `<think>` may be left out."""
    thought, is_closed, rest = text.partition("</think>")
    is_in_a_call = thought.count("<tool_call>") > thought.count("</tool_call>")
    is_opened = text.lstrip().startswith("<think>")
    if is_closed and (is_opened or not is_in_a_call):
        return thought.strip().removeprefix("<think>").strip(), rest.lstrip()
    return "", text


def text_of(message: dict[str, Any]) -> str:
    return "".join(part.get("text", "") for part in message["content"])


def with_switch(chat: ChatExample, number: int, enable_thinking: bool | None) -> ChatExample:
    """Sets the switch of a data set's `number`th example, unless its row has.

    A reply without thinking suits both of Qwen3.5's prompts, but their tokens differ: one ends in a
    line break that the other merges with the next. So by default half of them are learnt with
    thinking off, and the model is ready for either prompt.
    """
    reply = chat.messages[-1]
    written, rest = split_thinking(text_of(reply))
    if rest.lstrip().startswith("<think>"):
        raise ValueError("a reply opens <think> and never closes it: it may have been cut off")
    given = reply.get("reasoning_content", "").strip()
    if written and given:
        raise ValueError("a reply has both `reasoning_content` and thinking in its text: keep one")
    switch = enable_thinking if chat.enable_thinking is None else chat.enable_thinking
    if not (written or given):
        switch = False if switch is None and _is_off(number) else switch
    elif switch is False:
        raise ValueError("a reply has thinking, and `enable_thinking` is false: change one")
    return replace(chat, enable_thinking=switch)


def _is_off(number: int) -> bool:
    """Picks one of each pair, by a fixed draw. If it were always the second, episodes of two steps
    would teach that thinking off means the end of the task.
    """
    pair, place = divmod(number, 2)
    return place == (random.Random(pair).random() > 0.5)
