"""A chat template passes over what it does not know, and an example must not lose it unseen."""

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.training.examples import ChatExample
from tests.support.learning import turn

ASK, REPLY = turn("user", "What?"), turn("assistant", "A café.")
CALL = {"function": {"name": "run", "arguments": {}}}


@pytest.fixture(scope="module")
def encoder(tiny):
    """The tiny model's template knows only roles, text and images. This one also skips `system`."""
    import transformers

    from deskfarm.training.learner.encoding import Encoder

    processor = transformers.AutoProcessor.from_pretrained(tiny)
    skipping = "in messages if message.role != 'system'"
    processor.chat_template = processor.chat_template.replace("in messages", skipping)
    return Encoder(processor, transformers.AutoConfig.from_pretrained(tiny), {})


@pytest.mark.parametrize(
    ("messages", "tools", "lost"),
    [
        ([turn("system", "Be brief."), ASK, REPLY], None, "the system's turn"),
        ([ASK, REPLY], [{"name": "run"}], "`tools`"),
        ([ASK, REPLY | {"tool_calls": [CALL]}], None, "`tool_calls`"),
        ([ASK, REPLY | {"reasoning_content": "Hm."}], None, "the reply's reasoning"),
    ],
)
def test_what_the_template_leaves_out_is_refused(encoder, messages, tools, lost):
    with pytest.raises(BadInput, match=f"data.jsonl:1: .*template leaves out {lost}"):
        encoder.encode(ChatExample("data.jsonl:1", messages, tools=tools))


def test_an_earlier_turns_thinking_may_be_left_out(encoder):
    messages = [ASK, REPLY | {"reasoning_content": "Hm."}, ASK, REPLY]
    assert (
        encoder.encode(ChatExample("data.jsonl:1", messages)).reply_length
        == len("A café.".encode()) + 1
    )
