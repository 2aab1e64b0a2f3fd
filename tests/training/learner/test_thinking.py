"""Rows under Qwen's own templates: the prompt has a server's tokens, and the rest is learnt."""

import json
from functools import cache
from statistics import mean

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.spec import AgentSpec
from deskfarm.training.chats import read_chats
from deskfarm.training.dataset.rows import rows_of
from deskfarm.training.learner.templates import ChatTemplate
from deskfarm.training.spec import TrainPolicySpec
from tests.support.hybridcua import preset
from tests.support.learning import turn
from tests.support.model import bash
from tests.support.qwen_chat import processor_with
from tests.support.trajectories import STOP, shell, trajectory

THINKS, SMALL = "qwen3_5_think", "qwen3_5_nothink"
ASK, REPLY, END = turn("user", "Go."), bash("ls"), "<|im_end|>"
THINKING_REPLIES = {
    "field": turn("assistant", REPLY) | {"reasoning_content": "Hm."},
    "tags": turn("assistant", f"<think>Hm.</think>{REPLY}"),
    "closing tag": turn("assistant", f"Hm.\n</think>\n\n{REPLY}"),
}


@pytest.fixture(scope="module")
def processor(tiny):
    return cache(lambda template: processor_with(tiny, template))


@pytest.fixture
def read(tmp_path):
    def read(*replies, row=None, **options):
        rows = [{"messages": [ASK, reply], **(row or {})} for reply in replies]
        (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return list(read_chats(tmp_path, **options).chats)

    return read


def served(processor, messages, **switch):
    text = processor.apply_chat_template(messages, add_generation_prompt=True, **switch)
    return processor.tokenizer.encode(text)


def test_a_reply_without_thinking_is_learnt_after_each_of_the_two_prompts(processor, read):
    import transformers

    from deskfarm.training.learner.encoding import Encoder

    qwen, config = processor(THINKS), transformers.Idefics3Config(image_token_id=257)
    ends = [
        (["<think>", "\n"], ["\n", "</think>", "\n\n"]),
        (["<think>", "\n\n", "</think>", "\n\n"], []),
    ]
    for chat, (given, learnt) in zip(read(*[turn("assistant", REPLY)] * 2), ends, strict=True):
        encoded = Encoder(qwen, config, {}).encode(chat)
        tokens = [qwen.tokenizer.decode([each]) for each in encoded.tokens]
        assert tokens[: -encoded.reply_length][-len(given) :] == given
        assert tokens[-encoded.reply_length :] == [*learnt, *REPLY, END]


@pytest.mark.parametrize("template", [THINKS, SMALL])
@pytest.mark.parametrize("layout", ["deskfarm", "hybridcua-rl"])
def test_collected_rows_prepare_the_model_for_train_and_for_the_papers_runs(
    processor, template, layout, tmp_path
):
    """With no screenshots, later turns are only tool responses, which the template looks for."""
    student = AgentSpec(layout=layout, max_images=0)
    *_, row = rows_of(trajectory(shell("ls"), shell("pwd"), STOP), student, None, tmp_path)
    (tmp_path / "data.jsonl").write_text(f"{row.model_dump_json(exclude_none=True)}\n" * 2)
    qwen, chats = processor(template), read_chats(tmp_path).chats
    learnt = [qwen.tokenizer.encode(ChatTemplate(qwen).split(chat)[0]) for chat in chats]
    sent = [{"role": each.role, "content": each.content[0].text} for each in row.messages[:-1]]
    for policy in (TrainPolicySpec(model="m"), preset("rl").policy, preset("evaluation").policy):
        assert served(qwen, sent, **policy.extra_body.get("chat_template_kwargs", {})) in learnt


@pytest.mark.parametrize("template", [THINKS, SMALL, "qwen3_6", "qwen3_8"])
@pytest.mark.parametrize("reply", THINKING_REPLIES.values(), ids=THINKING_REPLIES)
def test_thinking_is_learnt_once_however_the_row_writes_it(processor, read, template, reply):
    qwen, [chat] = processor(template), read(reply, enable_thinking=True)
    prompt, learnt = ChatTemplate(qwen).split(chat)
    assert qwen.tokenizer.encode(prompt) == served(qwen, [ASK], enable_thinking=True)
    assert learnt == f"Hm.\n</think>\n\n{REPLY}{END}"


def test_thinking_is_refused_where_the_served_prompt_would_turn_it_off(processor, read):
    [chat] = read(THINKING_REPLIES["tags"])
    with pytest.raises(BadInput, match=r"data\.jsonl:1: .* set enable_thinking=true"):
        ChatTemplate(processor(SMALL)).split(chat)


@pytest.mark.parametrize("template", [THINKS, "qwen3_vl"])
def test_a_closing_tag_in_a_command_is_only_text(processor, read, template):
    reply = REPLY.replace("ls", "grep '</think>' log")
    [chat] = read(turn("assistant", reply), enable_thinking=False)
    assert ChatTemplate(processor(template)).split(chat)[1] == reply + END


def test_a_rows_switch_comes_before_the_jobs_and_thinking_is_never_turned_off(read):
    def switches(reply, **options):
        return [chat.enable_thinking for chat in read(reply, reply, **options)]

    plain = turn("assistant", f"<think>\n\n</think>\n\n{REPLY}")
    assert switches(plain) == [None, False]
    assert switches(plain, enable_thinking=True) == [True, True]
    assert switches(plain, row={"enable_thinking": False}, enable_thinking=True) == [False, False]
    assert switches(THINKING_REPLIES["field"]) == [None, None]


@pytest.mark.parametrize("steps", [2, 3, 4])
def test_the_default_switch_does_not_follow_the_steps_of_episodes(read, steps):
    off = [chat.enable_thinking is False for chat in read(*[turn("assistant", REPLY)] * 600)]
    assert sum(off) == 300
    assert all(0.4 < mean(off[step::steps]) < 0.6 for step in range(steps))


@pytest.mark.parametrize(
    ("reply", "options", "cause"),
    [
        (turn("assistant", f"<think>Perhaps {REPLY}"), {}, "never closes it"),
        (THINKING_REPLIES["tags"] | {"reasoning_content": "Or?"}, {}, "keep one"),
        (THINKING_REPLIES["tags"], {"enable_thinking": False}, "`enable_thinking` is false"),
    ],
)
def test_thinking_that_no_model_could_write_is_refused_before_one_loads(
    read, reply, options, cause
):
    with pytest.raises(BadInput, match=rf"data\.jsonl:1: .*{cause}"):
        read(reply, **options)
