import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.actions.reply_protocol import write_call, write_reply
from deskfarm.agents.actions import to_action
from deskfarm.agents.replies import parse_reply
from deskfarm.core import limits
from deskfarm.core.actions import Action
from deskfarm.core.calls import ToolCall
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec
from tests.support.model import answer, bash, done, wait

LS = {"action": "bash", "command": "ls"}
RM = write_call({"action": "bash", "command": "rm a"})
TAGS = [
    *("<tool_call>", "</tool_call>", "<function=computer_use>", "</function>", "</parameter>"),
    *("<parameter=action>", "<parameter=command>", "<think>", "</think>", "bash", "\n", "Action:"),
]
tagged_text = st.lists(st.sampled_from(TAGS) | st.text(max_size=5)).map("".join)


def xml(command):
    return (
        "<tool_call><function=computer_use><parameter=action>bash</parameter>"
        f"<parameter=command>{command}</parameter></function></tool_call>"
    )


def as_json(arguments, name="computer_use"):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def actions(text):
    return [to_action(call, AgentSpec()) for call in parse_reply(text).calls]


@pytest.mark.parametrize(
    "call",
    [
        write_call(LS),
        xml("ls"),
        xml("ls").removesuffix("</tool_call>"),
        xml("ls").removeprefix("<tool_call>"),
        xml("ls").replace("</function>", ""),
        as_json(LS),
        as_json(json.dumps(LS)),
        as_json(LS).replace("{", "```json\n{", 1).replace("}}", "}}\n```"),
        "  " + json.dumps({"arguments": LS, "name": "computer_use"}),
        as_json({**LS, "timeout": None}),
    ],
)
def test_every_spelling_of_a_call_reads_the_same(call):
    reply = parse_reply(f"Action: List the\nfiles.\n{call}")
    assert (reply.sentence, reply.calls) == ("List the files.", [LS])


def test_calls_keep_their_order_whatever_their_form():
    text = xml("a") + "\nand then\n" + as_json({"action": "bash", "command": "b"}) + done()
    assert [action.command for action in actions(text)] == ["a", "b", "success"]


@pytest.mark.parametrize(
    "value",
    [
        "  a\n\n\tb  ",
        "\na\n",
        "a &amp; b < c",
        "007",
        '"a\\n"',
        "a\r",
        "echo '</parameter> </think>'",
    ],
)
def test_a_raw_value_loses_only_the_newlines_that_put_it_on_its_own_lines(value):
    assert actions(xml(f"\n{value}\n"))[0].command == value


@given(tagged_text, st.lists(tagged_text, min_size=1, max_size=3))
def test_whatever_we_write_is_read_back_exactly(sentence, commands):
    calls = [{"action": "bash", "command": command} for command in commands]
    assert parse_reply(write_reply(sentence, calls)).calls == calls


@pytest.mark.parametrize(
    "thinking",
    [
        f"<think>Action: no. Perhaps {RM}</think>",
        f"Action: no. Perhaps {RM}\n</think>\n\n",
        "I write <tool_call><function=computer_use> and so on.</think>",
    ],
)
def test_thinking_is_neither_run_nor_kept_in_the_history(thinking):
    reply = parse_reply(thinking + write_reply("List.", [LS]))
    assert (reply.sentence, reply.calls) == ("List.", [LS])
    assert reply.text == write_reply("List.", [LS])


def test_native_calls_are_read_and_come_back_as_text_in_the_history():
    reply = parse_reply("Action: List.", [ToolCall(name="computer_use", arguments=json.dumps(LS))])
    assert reply.calls == [LS]
    assert reply.text == write_reply("List.", [LS])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Action: I am done.",
        bash("ls")[:-40],
        f"<think>{RM}</think>{bash('ls')[:-40]}",
        bash("ls", timeout=5).replace("ls\n</parameter>", "ls"),
        bash("ls").replace("computer_use", "browser"),
        as_json(LS, name=["computer_use"]),
        as_json({"action": "click"}),
        as_json({"action": "bash"}),
        as_json({"action": "bash", "command": ["ls"]}),
        as_json([LS]),
        xml("a</parameter><parameter=command>b"),
        done("perhaps"),
        bash("ls \0"),
        bash("é" * limits.COMMAND_BYTES),
        answer("a" * (limits.COMMAND_BYTES + 1)),
        wait(1) * (limits.ACTIONS_PER_STEP + 1),
        '<tool_call>{"a":' + "[" * 100_000,
        '<tool_call>{"a":' + "9" * 100_000 + "}",
        "<tool_call><function=computer_use><parameter=a>" * 100_000,
        "<tool_call>" + " " * 1_000_000,
    ],
    ids=lambda text: ascii(text[-40:]),
)
def test_a_reply_without_a_whole_valid_action_is_unparseable(text):
    with pytest.raises(Unparseable):
        actions(text)


def test_an_actions_case_is_ignored_and_terminate_needs_no_status():
    text = as_json({"action": "Bash", "command": "ls"}) + as_json({"action": "TERMINATE"})
    assert [action.command for action in actions(text)] == ["ls", "success"]


def test_a_step_may_hold_as_many_actions_as_the_limit():
    assert len(actions(wait(1) * limits.ACTIONS_PER_STEP)) == limits.ACTIONS_PER_STEP


@pytest.mark.parametrize(
    ("asked", "granted"),
    [("5", 5), ("5s", 5), ("999", 180), ("inf", 180), ("-3", 1), ("nan", 60), ("soon", 60)],
)
def test_a_time_limit_is_clamped(asked, granted):
    assert actions(bash("ls", timeout=asked))[0].time_limit == granted


def test_the_four_actions_carry_their_parameters():
    assert actions(bash("ls") + wait(1e9) + answer("42") + done(" Failure ")) == [
        Action(name="bash", kind="cli", command="ls", time_limit=60, grid=999),
        Action(name="wait", kind="control", time_limit=180),
        Action(name="answer", kind="control", command="42"),
        Action(name="terminate", kind="control", command="failure"),
    ]


odd_values = st.text(st.characters() | st.sampled_from("\0\ud800")) | st.floats() | st.integers()
odd_calls = st.fixed_dictionaries(
    {"action": st.sampled_from(["bash", "wait", "answer", "terminate"])},
    optional=dict.fromkeys(["command", "timeout", "time", "text", "status"], odd_values),
)


@given(tagged_text | odd_calls.map(as_json))
def test_any_reply_is_unparseable_or_gives_actions_that_can_be_stored(text):
    with suppress(Unparseable):
        for action in actions(text):
            assert Action.model_validate_json(action.to_bytes()) == action
