"""The vendors' agents on a whole farm: approvals, the cost cap, keys and the viewer."""

import json
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.command import Command
from tests.support.desktops import eventually
from tests.support.farm import TOKENS, write_task
from tests.support.stored_text import unpacked
from tests.support.vendors import claude, gpt
from tests.support.vendors.claude import MockAnthropic
from tests.support.vendors.gpt import MockOpenAI
from tests.support.vendors.server import KEY, Failure
from tests.support.viewer import open_tab, running_chromium

CHECK = {"id": "check_1", "code": "malicious_instructions", "message": "The page gives orders."}
FLAGGED = [
    [gpt.shell("touch ~/done"), gpt.computer(gpt.click(400, 300), checks=[CHECK])],
    [gpt.function("finish", '{"status": "done"}')],
]
SOLVING = {
    MockAnthropic: [
        claude.text(f"Yours is {KEY}."),
        claude.tool("bash", command="name=done"),
        claude.tool("bash", command="touch ~/$name"),
    ],
    MockOpenAI: [gpt.text(f"Yours is {KEY}."), gpt.shell("touch ~/done")],
}


@pytest.fixture
def submit(working, tmp_path):
    """Submits one task to the farm, with the mock's key bound to it as a credential."""
    with ExitStack() as stack:

        def submit(api, policy=None, **spec):
            stack.enter_context(api)
            name = f"vendor-{api.server_port}"
            (folder := working.settings.home / "credentials").mkdir(exist_ok=True)
            (folder / f"{name}.json").write_text(json.dumps({"url": api.url, "key": KEY}))
            spec |= {
                "tasks": {"path": write_task(tmp_path / name)},
                "agent": {"kind": api.agent, "mode": "hybrid"},
                "policy": api.spec(credential=name, **policy or {}),
                "desktop": {"width": 800, "height": 600},
            }
            run = working.client("alice").submit(spec | {"name": name})
            stack.callback(run.cancel)
            return run

        yield submit


def held(farm, run):
    [request] = eventually(lambda: farm.client().asks(run.name), seconds=200)
    return request


def test_a_safety_check_is_acknowledged_only_once_a_person_has_approved_it(
    submit, working, tmp_path
):
    run = submit(api := MockOpenAI(FLAGGED), rules=[{"decision": "allow"}])
    request, command = held(working, run), Command(tmp_path, working.environment("alice"))
    shown = command("approvals").stdout
    assert CHECK["message"] in shown and "touch ~/done" in shown and '"x": 400' in shown
    assert len(api.requests) == 1
    command("approve", request.id)

    [episode] = run.episodes()
    first, second = episode.steps[0].actions
    assert (episode.score, first.decision.verdict, first.decision.by) == (1, "approved", "alice")
    assert CHECK["message"] in first.safety_check and second.exit_code == 0
    assert (episode.executed_steps, episode.cli_steps) == (1, 1)
    [output] = gpt.outputs_in(api.requests[1], "computer")
    assert output["acknowledged_safety_checks"] == [CHECK]


@pytest.mark.parametrize(
    ("verdict", "spec"),
    [
        ("rejected", {}),
        pytest.param("timed_out", {"approval_seconds": 0.5}, marks=pytest.mark.slow),
        pytest.param("denied", {"rules": [{"decision": "deny"}]}, marks=pytest.mark.slow),
    ],
)
def test_without_approval_nothing_runs_and_the_episode_stops(submit, working, verdict, spec):
    run = submit(api := MockOpenAI(FLAGGED), **spec)
    if verdict == "rejected":
        working.client().decide(held(working, run).id, approve=False, note="Not that.")
    [episode] = run.episodes()
    [[action]] = (step.actions for step in episode.steps)
    assert (episode.score, episode.stop_reason, len(api.requests)) == (0, "safety_check", 1)
    assert (action.decision.verdict, action.exit_code) == (verdict, None)
    assert episode.stop_detail == action.refusal


@pytest.mark.slow
def test_a_safety_check_on_a_call_that_cannot_run_still_waits_for_a_person(submit, working):
    off_screen = [gpt.computer(gpt.click(9000, 0), checks=[CHECK])]
    run = submit(api := MockOpenAI([off_screen, [gpt.text("Oh.")]]))
    working.client().decide(held(working, run).id, approve=True)
    [episode] = run.episodes()
    assert (episode.answer, episode.slips, len(api.requests)) == ("Oh.", 1, 2)


@pytest.mark.slow
def test_the_cost_cap_stops_the_run(submit):
    api = MockAnthropic([[claude.computer("screenshot")]])
    run = submit(api, policy={"prices": {"input": 1000}}, max_cost=1)
    progress = eventually(lambda: (now := run.info().progress).finished and now, seconds=200)
    assert "raise max_cost" in progress.stopped and len(api.requests) == 2
    assert progress.cost == pytest.approx(600 * 1.25e-3 + (600 + 200 * 1.25) * 1e-3)


def test_the_key_is_in_no_record_and_not_in_redis(submit, working):
    runs = [submit(mock([Failure(529, f"{KEY} is early."), SOLVING[mock], []])) for mock in SOLVING]
    for [episode] in (run.episodes() for run in runs):
        assert (episode.score, episode.steps[0].text) == (1, "Yours is [key].")
    redis = working.redis.client
    redis.config_set("rdbcompression", "no")
    kept = [redis.dump(name) or b"" for name in redis.scan_iter()]
    stored = [it for it in working.settings.home.rglob("*") if it.parent.name != "credentials"]
    kept += [unpacked(path) for path in stored if path.is_file()]
    assert any(b"[key]" in data for data in kept) and not any(KEY.encode() in it for it in kept)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mock", "variable"), [(MockAnthropic, "ANTHROPIC_API_KEY"), (MockOpenAI, "OPENAI_API_KEY")]
)
def test_the_command_needs_only_the_model_and_the_key_which_it_never_logs(mock, variable, tmp_path):
    command = Command(tmp_path / "home", {"ANTHROPIC_LOG": "debug", "OPENAI_LOG": "debug"})
    with mock([Failure(529, f"{KEY} is early."), SOLVING[mock], []]) as api:
        arguments = [f"agent={api.agent}", f"policy={api.kind}", f"policy.model={api.model}"]
        arguments += [f"policy.url={api.url}", f"tasks.path={write_task(tmp_path / 'task')}"]
        arguments += ["agent.mode=hybrid", "name=first"]
        assert f"set {variable}" in command("run", *arguments, status=2, **{variable: ""}).stderr
        ran = command("run", *arguments, **{variable: KEY})
    assert command.objects("episodes", "first")[0]["score"] == 1
    written = [unpacked(path) for path in command.home.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in data for data in [*written, (ran.stdout + ran.stderr).encode()])


@pytest.mark.slow
def test_the_viewer_shows_the_check_the_marks_and_the_calls(submit, working):
    thought = gpt.reasoning("The button is on the left.")
    call = gpt.computer(gpt.click(200, 300), {"type": "screenshot"}, checks=[CHECK])
    run = submit(MockOpenAI([[thought, call], [gpt.text("Done.")]]))
    page = f"/runs/{run.name}/{held(working, run).episode}"
    with running_chromium() as chromium, open_tab(chromium) as tab:
        tab.goto(f"{working.url}/#token={TOKENS['alice']}&to={page}")
        card = tab.get_by_label("Held action")
        expect(card).to_contain_text(CHECK["message"])
        card.get_by_role("button", name="Approve").click()
        expect(tab.locator(".steps")).to_contain_text("The agent answered.")
        tab.locator(".steps").get_by_text("pyautogui.click(200, 300)").first.click()
        step = tab.locator(".steps .current")
        for words in ("approved by alice", CHECK["message"], "screenshot", "Reasoning"):
            expect(step).to_contain_text(words)
        screen, mark = (tab.locator(it).bounding_box() for it in (".screen img", ".mark.click"))
        assert (mark["x"] - screen["x"]) / screen["width"] == pytest.approx(0.25, abs=0.01)
        tab.keyboard.press("ArrowRight")
        tab.get_by_role("tab", name="Prompt").click()
        expect(tab.locator(".prompt")).to_contain_text('computer({"actions": [{')
        expect(tab.locator(".prompt summary")).to_contain_text(["computer", "shell", "finish"])
        expect(tab.locator(".prompt img")).to_have_count(2)
