import io
from contextlib import ExitStack

import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm import agents
from deskfarm.agents import Observation
from deskfarm.agents.code.conversation import Conversation, Exchange, count_to_drop
from deskfarm.agents.history import IMAGE_PLACEHOLDER
from deskfarm.agents.replies import Reply
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image
from deskfarm.core.errors import ContextFull, Unparseable
from deskfarm.core.interfaces import Compaction
from deskfarm.core.spec import AgentSpec
from tests.support.desktops import pixels
from tests.support.model import CONTEXT_FULL, Fault, Say, ScriptedModel, bash, python, tokens
from tests.support.policies import policy_for

WINDOW = 8000
SMALL = Compaction(context_window_tokens=WINDOW, summary_instructions="Name the open files.")


@pytest.fixture
def start(blobs):
    with ExitStack() as stack:

        def start(script, compaction=None, **fields):
            model = stack.enter_context(ScriptedModel(script))
            policy = stack.enter_context(policy_for(model.spec(), blobs))
            spec = AgentSpec(mode="code", **fields)
            agent = agents.create(spec, "Tidy up.", policy, blobs, (800, 600), compaction)
            return agent, model, policy

        yield start


def after(**fields):
    return Observation(b"the screen", [ActionRecord(name="python", kind="cli", **fields)])


def is_summary(request):
    return "about to leave your memory" in request.text


def worker(window=None, summary="The notes."):
    """A model that goes on for ever, and refuses a prompt over its `window`."""

    def script(request):
        if window and len(tokens(request.text)) > window:
            return CONTEXT_FULL
        return f"<think>Hm.</think>{summary}" if is_summary(request) else python("more()", "Go on.")

    return script


def play(agent, turns):
    agent.act(Observation())
    for number in range(turns):
        agent.act(after(output=f"output {number}: {'x' * 700}"))


def test_a_cell_gets_the_run_s_time_limit_and_there_is_no_bash_action(start):
    agent, model, _ = start([python("1 + 1"), bash("ls")], cell_seconds=5)
    [action] = agent.act(Observation()).actions
    assert (action.name, action.command, action.time_limit) == ("python", "1 + 1", 5)
    assert "at most 5 seconds" in model.requests[0].text
    with pytest.raises(Unparseable, match="no action 'bash'"):
        agent.act(after())


def test_long_output_keeps_the_end_of_its_traceback_and_the_notice(start):
    agent, model, _ = start([python("1")], tool_output_chars=40)
    agent.act(Observation())
    agent.act(after(output="a" * 500, stderr="KeyError: 'k'", exit_code=1, notice="New kernel."))
    shown = model.requests[1].last_text
    assert "[473 characters cut.]" in shown
    assert "KeyError: 'k'\n[Exit code 1.]\n[New kernel.]" in shown


def test_only_the_newest_images_that_cells_asked_for_are_shown_shrunk(start, blobs):
    def image(red):
        PIL.Image.new("RGB", (400, 200), (red, 0, 0)).save(data := io.BytesIO(), "PNG")
        return blobs.put(data.getvalue())

    agent, model, _ = start([python("1")], max_images=2, image_size=100)
    agent.act(Observation(b"the screen"))
    agent.act(after(images=[image(1), image(2)]))
    agent.act(after(images=[image(3)]))
    shown = [pixels(png) for png in model.requests[2].images]
    assert [(it.size, it.getpixel((0, 0))[0]) for it in shown] == [((100, 50), 2), ((100, 50), 3)]
    assert model.requests[2].text.count(IMAGE_PLACEHOLDER) == 1


def test_old_turns_become_a_summary_before_the_repository_s_window_is_full(start):
    agent, model, policy = start(worker(), SMALL)
    play(agent, 12)

    assert max(len(tokens(request.text)) for request in model.requests) < WINDOW
    first, second, *_ = filter(is_summary, model.requests)
    assert "Name the open files." in first.text
    assert "output 0:" in first.text
    assert "The notes." in second.text
    last = model.requests[-1].text
    assert "Task: Tidy up.\n\nA summary of your earlier steps:\nThe notes.\n" in last
    assert "output 11:" in last
    assert "output 0:" not in last
    purposes = [call.purpose == "summary" for call in policy.take_calls()]
    assert purposes == list(map(is_summary, model.requests))


def test_with_room_to_spare_each_prompt_extends_the_last(start):
    agent, model, _ = start(worker())
    play(agent, 12)
    assert [request.turn for request in model.requests] == list(range(13))


def test_a_window_that_is_smaller_than_it_was_said_to_be_is_learnt(start):
    agent, model, _ = start(worker(WINDOW))
    play(agent, 20)
    too_long = [request.text for request in model.requests if len(tokens(request.text)) > WINDOW]
    assert len(set(too_long)) == 1
    assert "output 19:" in model.requests[-1].last_text


def test_a_reply_that_the_window_cut_short_is_requested_again_with_more_room(start):
    def script(request):
        reply = "The notes." if is_summary(request) else python("more()" + " " * 1500, "Go on.")
        room = 10_000 - len(tokens(request.text))
        if room <= 0:
            return CONTEXT_FULL
        if request.body.get("max_tokens", 0) > room:
            return Fault(400, "'max_tokens' is too large for the maximum context length")
        return reply if len(reply) <= room else Say(reply[:room], "length")

    agent, _, policy = start(script)
    play(agent, 12)
    assert [call.finish_reason for call in policy.take_calls()].count("length") == 1


def test_two_replies_that_are_cut_at_one_total_show_the_window(start):
    def script(request):
        if is_summary(request):
            return "The notes."
        read = len(tokens(request.text))
        return python("more()") if read < 7000 else Say(" " * (9000 - read), "length")

    agent, _, _ = start(script)
    with pytest.raises(Unparseable, match="cut short"):
        play(agent, 12)
    play(agent, 12)


def test_a_server_s_own_limit_on_replies_is_not_taken_for_its_window(start):
    agent, model, _ = start([Say("x" * 512, "length")])
    for _ in range(4):
        with pytest.raises(Unparseable, match="cut short"):
            agent.act(Observation(slip="It was cut."))
    assert [request.turn for request in model.requests] == [0, 1, 2, 3]


def test_without_a_summary_the_steps_are_listed(start, monkeypatch):
    monkeypatch.setattr("deskfarm.inference.retry._BACK_OFF", lambda _: 0)
    agent, model, _ = start(worker(summary=""), SMALL)
    play(agent, 6)
    assert "earlier steps:\n- Go on.\n- Go on." in model.requests[-1].text


@pytest.mark.parametrize(("window", "enabled"), [(WINDOW, False), (2500, True)])
def test_the_context_is_full_if_compaction_is_off_or_cannot_help(start, window, enabled):
    agent, model, _ = start(worker(window), Compaction(enabled=enabled))
    with pytest.raises(ContextFull):
        play(agent, 12)
    assert not any(map(is_summary, model.requests))


@given(st.lists(st.integers(0, 400), min_size=1, max_size=20), st.integers(0, 1000))
def test_as_few_turns_are_dropped_as_will_do_and_never_the_latest(sizes, kept):
    exchanges = [Exchange(Reply("", [], ""), "x" * size) for size in sizes]
    count = count_to_drop(exchanges, kept)

    def left(dropped):
        return sum(exchange.tokens for exchange in exchanges[dropped:])

    assert count < len(exchanges)
    assert left(count) <= kept or count == len(exchanges) - 1
    assert count == 0 or left(count - 1) > kept


@pytest.mark.parametrize(("asked", "shown"), [(3, 5), (4, 4), (7, 5)])
def test_a_block_of_old_images_leaves_those_that_the_last_cell_asked_for(asked, shown):
    image, reply = Image(image="0" * 64), Reply("", [], "")
    context = Conversation(
        "", "", exchanges=tuple(Exchange(reply, "", [image] * n) for n in (2, asked))
    )
    assert sum(message.parts.count(image) for message in context.prompt(AgentSpec())) == shown
