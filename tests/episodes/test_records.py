"""What is stored is what happened, and what the model saw."""

import threading

import pytest

from deskfarm.core.calls import Image, Message, Prompt
from tests.support.desktops import eventually, pixels
from tests.support.model import bash, done, gui, tokens


def test_each_call_s_prompt_pixels_tokens_and_cost_are_stored_as_sent(play, working):
    script = [bash("echo héllo; exit 3"), gui("pyautogui.moveTo(999, 999)"), done()]
    played = play(script, agent={"image_size": 400}, policy={"prices": {"input": 2, "output": 8}})
    episode, blob = played.episode(), working.client().blob
    for step, request, reply in zip(episode.steps, played.model.requests, script, strict=True):
        [call] = step.calls
        prompt = Prompt.from_bytes(blob(call.prompt), "prompt")
        parts = [p for m in prompt.messages for p in Message.from_bytes(blob(m), "message").parts]
        stored = [pixels(blob(part.image)) for part in parts if isinstance(part, Image)]
        assert stored == list(map(pixels, request.images))
        assert "\n".join(part for part in parts if isinstance(part, str)) == request.text
        assert (prompt.token_ids, call.token_ids) == (tokens(request.text), tokens(reply))
        assert call.logprobs == [-token / 256 for token in tokens(reply)]
    usage, first = episode.usage, episode.steps[0].actions[0]
    assert usage.cost == pytest.approx((2 * usage.input_tokens + 8 * usage.output_tokens) / 1e6)
    assert (first.kind, first.output, first.exit_code) == ("cli", "héllo\n", 3)
    assert (episode.executed_steps, episode.cli_steps, episode.failed_cli_steps) == (2, 1, 1)
    assert pixels(blob(episode.steps[0].screenshot)).size == (800, 600)


def test_a_click_lands_although_the_model_saw_a_smaller_screen(play):
    script = [gui("pyautogui.click(250, 750)"), bash("xdotool getmouselocation"), done()]
    played = play(script, agent={"image_size": 200})
    location = played.episode().steps[1].actions[0].output
    assert pixels(played.model.requests[0].images[0]).size == (200, 150)
    assert location.startswith("x:200 y:450 ")


def test_a_desktop_holds_no_grader_solution_or_secret_of_the_farm(play, working):
    task = {"reward": "print('REWARD: 0')  # marker-7f3", "solution": ["echo marker-7f3"]}
    search = f"""
        cat /proc/*/environ 2>/dev/null | grep -ac 'DESKFARM_TOKE[N]'
        echo control-marker > ~/control
        grep -rlsE 'marker-7[f]3|control-marke[r]' ~ /tmp /var/tmp /run
        ls {working.settings.home}
    """
    action = play([bash(search), done()], task=task).episode().steps[0].actions[0]
    assert action.output.split() == ["0", "/home/user/control"]
    assert "No such file" in action.stderr


def test_a_running_episode_s_steps_can_be_watched(play, working):
    release = threading.Event()
    played = play(lambda r: release.wait(200) and done() if r.turn else bash("echo so far"))
    live = eventually(lambda: [a for a in played.run.attempts("task.0") if a.steps], seconds=200)
    blob = working.client().blob
    shots = live[0].first_screenshot, live[0].steps[0].screenshot
    watched, prompt = [pixels(blob(shot)) for shot in shots], blob(live[0].steps[0].reply.prompt)
    release.set()
    played.episode()
    assert [pixels(blob(shot)) for shot in shots] == watched
    assert blob(live[0].steps[0].reply.prompt) == prompt
    kept = working.store.children(f"runs/{played.run.name}/trajectories/task.0")
    assert list(kept) == [f"{live[0].id}.pack"]
    assert (live[0].running, live[0].steps[0].actions[0].output) == (True, "so far\n")
    played.episode()
    assert [attempt.running for attempt in played.run.attempts("task.0")] == [False]
