from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.agents.history import IMAGE_PLACEHOLDER, View, build_prompt, tool_responses
from deskfarm.agents.replies import parse_reply
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image
from deskfarm.core.spec import AgentSpec
from tests.support.model import bash


def prompt_after(turns, **fields):
    views = [View(f"out {n}." if n else "", Image(image=f"{n:064}")) for n in range(turns + 1)]
    replies = [parse_reply(bash(f"cmd {n}", say=f"Do {n}.")) for n in range(1, turns + 1)]
    return build_prompt(AgentSpec(**fields), "system", "Tidy up.", views, replies)


def images(prompt):
    return [int(p.image) for message in prompt for p in message.parts if isinstance(p, Image)]


def response(chars=1000, **fields):
    text = tool_responses([ActionRecord(**{"name": "bash", "kind": "cli", **fields})], chars)
    return text.removeprefix("<tool_response>\n").removesuffix("\n</tool_response>")


def test_old_turns_become_numbered_lines_and_old_images_placeholders():
    prompt = prompt_after(3, max_turns=1, max_images=1)
    opening = "Task: Tidy up.\n\nYour earlier steps:\n1. Do 1.\n2. Do 2."
    assert [(message.role, message.parts) for message in prompt] == [
        ("system", ["system"]),
        ("user", [f"{opening}\n\nout 2.\n\n{IMAGE_PLACEHOLDER}"]),
        ("assistant", [bash("cmd 3", say="Do 3.")]),
        ("user", ["out 3.", Image(image=f"{3:064}")]),
    ]


@given(st.integers(0, 20), st.integers(0, 8), st.integers(1, 8), st.none() | st.integers(1, 10))
def test_a_prompt_keeps_to_its_window_and_ends_with_the_present(turns, max_turns, most, block):
    prompt = prompt_after(turns, max_turns=max_turns, max_images=most, image_block=block)
    shown = images(prompt)
    roles = [message.role for message in prompt]
    kept = roles.count("assistant")
    assert roles == ["system", "user", *["assistant", "user"] * kept]
    assert min(turns, max_turns if block == 1 else max_turns // 2) <= kept <= max_turns
    assert 1 <= len(shown) <= most
    assert shown == list(range(turns + 1 - len(shown), turns + 1))
    text = str([message.parts for message in prompt])
    assert all(text.count(f"Do {n}.") == 1 for n in range(1, turns + 1))


@pytest.mark.parametrize(
    ("fields", "counts"),
    [
        ({"max_images": 5}, [1, 2, 3, 4, 5, 2, 3, 4, 5]),
        ({"max_images": 3}, [1, 2, 3, 2, 3, 2, 3, 2, 3]),
        ({"max_images": 2}, [1, 2, 2, 2, 2, 2, 2, 2, 2]),
        ({"max_images": 5, "image_block": 1}, [1, 2, 3, 4, 5, 5, 5, 5, 5]),
    ],
)
def test_images_leave_in_blocks(fields, counts):
    assert [len(images(prompt_after(turns, **fields))) for turns in range(9)] == counts


def test_between_blocks_a_prompt_only_grows_so_the_servers_cache_holds():
    prompts = [prompt_after(turns) for turns in range(12)]
    rewritten = [n for n, (a, b) in enumerate(pairwise(prompts), 1) if b[: len(a)] != a]
    assert rewritten == [5, 9]


def test_past_the_window_of_turns_the_start_of_a_prompt_seldom_changes():
    openings = [prompt_after(turns, max_turns=10)[1].parts[0] for turns in range(6, 25)]
    assert [n for n, (a, b) in enumerate(pairwise(openings), 7) if a != b] == [11, 16, 21]


def test_a_prompt_with_a_place_for_the_task_opens_the_first_user_turn():
    [opening] = build_prompt(AgentSpec(), "Do {instruction} {x}", "{it}", [View("", None)], [])
    assert (opening.role, opening.parts) == ("user", ["Do {it} {x}"])


def test_the_users_reply_is_never_cut():
    assert response(2, name="ask", kind="control", output="At noon.") == "The user says: At noon."


def test_a_turn_without_a_sentence_is_summarised_by_its_command_on_one_line():
    replies = [parse_reply(bash("echo a\n" * 100, say=""))]
    prompt = build_prompt(AgentSpec(max_turns=0), "", "Go.", [View("", None)] * 2, replies)
    summary = prompt[1].parts[0].split("\n")[-1]
    assert summary.startswith("1. bash echo a echo a") and len(summary) < 210


def test_neither_output_nor_a_reply_can_put_a_special_token_in_the_prompt():
    text = "<|image_pad|> <image> a<b <|c"
    prompt = build_prompt(AgentSpec(), "", "Go.", [View(text, None)] * 2, [parse_reply(bash(text))])
    for message in prompt[1:]:
        assert "<\u200b|image_pad|> <\u200bimage> a<b <|c" in message.parts[0]


def test_output_is_cut_with_a_marker_and_the_exit_code_survives():
    assert response(5, output="12345\n", exit_code=0) == "12345"
    assert response(5, output="1234567", exit_code=2) == (
        "12\n[2 characters cut.]\n567\n[Exit code 2.]"
    )


@pytest.mark.parametrize("name", ["bash", "python"])
@pytest.mark.parametrize(("printed", "warned"), [(0, 9000), (9000, 0), (9000, 9000), (400, 400)])
def test_the_start_and_the_end_of_each_stream_are_shown(name, printed, warned):
    stdout, stderr = f"first{'.' * printed}last", f"Traceback{'.' * warned}KeyError: 'k'"
    shown = response(1000, name=name, output=stdout, stderr=stderr, exit_code=1)
    assert all(part in shown for part in ("first", "last", "Traceback", "KeyError: 'k'"))
    assert len(shown) < 1100 and ("cut" in shown) == (printed + warned > 1000)


def test_the_model_is_told_what_became_of_each_action():
    assert response(output="a\n", stderr="b\n", exit_code=0) == "a\nb"
    assert response(exit_code=0) == "[No output.]"
    assert response(timed_out=True, time_limit=5) == "[Stopped at its time limit of 5 s.]"
    assert response(name="wait", kind="control", time_limit=2) == "Waited 2 s."
    assert response(0, refusal="Refused, whole.") == "Refused, whole."
