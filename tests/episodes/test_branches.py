"""Episodes that start from a step of a recorded one."""

import asyncio
import csv
import io
import json
import pickle
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import deskfarm
from benchmarks.branching import solutions, sweep
from deskfarm import BadInput, EpisodeLost
from deskfarm.agents import actions
from deskfarm.analysis.summary import report_on
from deskfarm.core.origins import Regraded
from deskfarm.protocol.runs import Submission
from deskfarm.training.dataset.trajectory import from_episode
from tests import compatibility
from tests.support.command import Command
from tests.support.desktops import eventually, pixels
from tests.support.farm import TOKENS, running_farm, write_task
from tests.support.model import CONTEXT_FULL, ScriptedModel, answer, bash, done, gui, python, wait
from tests.support.vendors import claude
from tests.support.vendors.claude import MockAnthropic
from tests.support.vendors.server import KEY
from tests.support.viewer import open_tab, running_chromium

SMALL = {"width": 800, "height": 600}
ONCE = {"max_attempts": 1}
PRICED = {"prices": {"input": 1, "output": 1}}
PREPARE, FINISH = "echo one >> ~/list; cat ~/list", "[ $(cat ~/list) = one ] && touch ~/done"


@pytest.fixture
def branch(working):
    """Branches the only episode of a run, under a model with a script of its own."""
    with ExitStack() as stack:

        def branch(run, step, script, **changes):
            model = stack.enter_context(ScriptedModel(script))
            [source] = run.results()
            changes = {"policy": {"url": model.url}} | changes
            started = working.client().branch(run.name, source.id, step, changes)
            stack.callback(started.cancel)
            return started, model

        yield branch


@pytest.fixture(scope="module")
def solved(working, tmp_path_factory):
    """A run of the reference policy, whose second command works only after its first."""
    task = write_task(tmp_path_factory.mktemp("tasks") / "job", solution=(PREPARE, FINISH))
    run = working.client().submit({"name": "solved", "tasks": {"path": task}, "desktop": SMALL})
    assert [result.score for result in run.results()] == [1]
    return run


@pytest.fixture(scope="module")
def resumed(working, solved):
    run = working.client().branch("solved", "job", 1, {"name": "resumed", "samples": 2})
    assert [result.score for result in run.results()] == [1, 1]
    return run


def sent(request):
    """A request with its images as pixels, since the store may keep those in other bytes."""
    texts = [(message["role"], str(message["content"])[:9]) for message in request.messages]
    return texts, request.text, [pixels(png).tobytes() for png in request.images]


def regraded(farm, run):
    info = run.info()
    origin = {"regraded": Regraded(run=run.name, created=info.created)}
    groups = [group.model_copy(update=origin) for group in run.groups()]
    spec = info.spec.model_copy(update={"name": f"{run.name}-again"})
    return farm._start(Submission(spec=spec, groups=groups))


def test_a_branch_is_sent_the_prompt_that_its_source_was_and_pays_only_for_its_own(play, branch):
    script = [
        bash(PREPARE),
        "I wonder.",
        bash("rm ~/list"),
        gui("pyautogui.moveTo(300, 300)"),
        done(),
    ]
    rules = [{"decision": "deny", "command": "rm *"}]
    source = play(script, policy=PRICED, rules=rules, agent={"max_images": 3})
    assert source.episode().score == 0

    run, model = branch(source.run, 4, [bash(FINISH), done()], rules=[])
    [episode] = run.episodes()

    assert sent(model.requests[0]) == sent(source.model.requests[4])
    assert (episode.score, len(model.requests)) == (1, 2), episode.error
    assert [step.replayed for step in episode.steps] == [True] * 4 + [False] * 2
    assert (episode.branch.attempt, episode.branch.step) == (source.episode().attempt, 4)
    own = [step.reply.usage for step in episode.steps[4:]]
    assert episode.usage.input_tokens == sum(usage.input_tokens for usage in own)
    assert run.info().progress.cost == pytest.approx(sum(usage.cost for usage in own))
    [group] = run.samples()
    assert [sample.step for sample in group.samples()] == [4, 5]
    trajectory = from_episode(run.name, episode, None, None)
    assert [step.is_target for step in trajectory.steps] == [False] * 2 + [True] * 2


def test_the_code_agent_keeps_its_variables_its_summary_and_what_its_tools_were_told(play, branch):
    locate = "from shadow_interface.helpers import gui\nspot = gui.locate('it')\nscreenshot()"
    script = [python(locate), "(999, 0)", python("name = 'done'"), python("print(spot)")]
    script += [CONTEXT_FULL, "It found a spot.", python("print(name)"), done()]
    source = play(script, agent={"mode": "code", "interface": "seed"})
    assert "summary" in [call.purpose for call in source.episode().steps[3].calls]

    finish = python("assert spot == (799, 0)\nopen(name, 'w').close()")
    run, model = branch(source.run, 4, [finish, done()])

    assert [(result.score, result.error) for result in run.results()] == [(1, None)]
    assert sent(model.requests[0]) == sent(source.model.requests[-1])
    assert "It found a spot." in model.requests[0].text


def test_a_vendors_agent_is_shown_what_it_saw_in_the_middle_of_a_step(working, tmp_path):
    calls = [
        claude.thinking("Look first."),
        claude.computer("screenshot"),
        claude.computer("mouse_move", coordinate=[100, 100]),
        claude.computer("screenshot"),
    ]
    with MockAnthropic([calls, [claude.text("Done.")]]) as api:
        (folder := working.settings.home / "credentials").mkdir(exist_ok=True)
        (folder / "looker.json").write_text(json.dumps({"url": api.url, "key": KEY}))
        spec = {
            "tasks": {"path": write_task(tmp_path / "job")},
            "agent": {"kind": "claude"},
            "policy": api.spec(credential="looker"),
            "desktop": SMALL,
        }
        farm = working.client()
        source = farm.submit(spec)
        list(source.results())
        [result] = farm.branch(source.name, "job", 1).results()
        [other] = farm.branch(source.name, "job", 1, {"agent": {"prompt": "Be brief."}}).results()
        with pytest.raises(BadInput, match="cannot read the steps of another agent"):
            farm.branch(source.name, "job", 1, {"agent": {"image_size": 400}})

    assert (result.stop_reason, other.stop_reason) == ("answered", "answered"), result.error
    _, was, now, reworded = api.requests
    assert now == was
    assert len(set(claude.pictures_in(claude.results_in(now)))) == 2
    assert "Look first." in str(now)
    assert "Look first." not in str(reworded)


def test_a_command_that_was_approved_is_not_asked_about_again(play, branch, working):
    source = play([bash(PREPARE), done()], rules=[{"decision": "ask", "command": "cat *"}])
    [request] = eventually(lambda: working.client().asks(source.run.name), seconds=100)
    working.client().decide(request.id, approve=True)
    source.episode()

    run, _ = branch(source.run, 1, [bash("[ -f list ] && touch done"), done()], approval_seconds=1)

    assert [result.score for result in run.results()] == [1]


def test_the_steps_before_a_branch_count_towards_its_limit(play, branch):
    source = play([bash("true")], agent={"max_steps": 2})
    assert source.episode().stop_reason == "max_steps"
    with pytest.raises(BadInput, match=r"raise agent\.max_steps"):
        branch(source.run, 2, [])

    run, model = branch(source.run, 2, [bash("touch ~/done")], agent={"max_steps": 3})

    [result] = run.results()
    assert (result.score, result.step_count, len(model.requests)) == (1, 3, 1)


def test_the_reference_policy_goes_on_with_the_rest_of_its_solution(working, solved, resumed):
    [whole] = solved.episodes()
    twice = working.client().branch("resumed", "job.1", 2)

    for episode in (*resumed.episodes(), *twice.episodes()):
        assert episode.score == 1
        assert [step.text for step in episode.steps] == [step.text for step in whole.steps]
        assert episode.step_count == 3
    assert [step.replayed for step in episode.steps] == [True, True, False]


def test_a_model_takes_over_from_a_solution(working, solved):
    with ScriptedModel([bash(FINISH), done()]) as model:
        changes = {"policy": model.spec().model_dump()}
        [result] = working.client().branch("solved", "job", 1, changes).results()

    assert result.score == 1
    assert PREPARE in model.requests[0].text
    assert "<tool_response>\none\n" in model.requests[0].last_text


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cat /proc/sys/kernel/random/uuid", "step 1 printed"),
        pytest.param(
            "cat /proc/sys/kernel/random/uuid > ~/key",
            "after step 2, ~/key has other contents",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "setsid -f lxterminal -e 'od -N400 /dev/urandom; read' >/dev/null 2>&1; sleep 3",
            "after step 1, the screen differs",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_replay_that_comes_to_another_state_has_no_score(play, branch, command, cause):
    source = play([bash(command), wait(0.5), done()])
    source.episode()

    run, model = branch(source.run, 2, [bash("touch ~/done"), done()], **ONCE)

    [result] = run.results()
    assert (result.status, result.score, model.requests) == ("failed", None, [])
    assert result.error.startswith(f"replay: {cause}")


def test_the_time_of_day_and_a_later_step_s_files_are_no_divergence(play, branch):
    script = [bash("date > ~/when; ls -l --full-time ~"), wait(1), bash("echo $RANDOM > ~/when")]
    source = play([*script, done()])
    source.episode()

    run, _ = branch(source.run, 2, [bash("touch ~/done"), done()], **ONCE)

    assert [(result.score, result.error) for result in run.results()] == [(1, None)]


@pytest.mark.parametrize(
    ("episode", "step", "changes", "cause"),
    [
        ("job", 4, {}, "step 4 is beyond the end of job.0 of solved, which has 3 steps"),
        ("job", 3, {}, r"step 3 ended job.0 of solved \(done\)"),
        ("job", -1, {}, "step: Input should be greater than or equal to 0"),
        ("jab.0", 1, {}, "has no episode jab.0; did you mean job.0"),
        ("job", 1, {"desktop": {"width": 900}}, "desktop.width was 800, and is now 900"),
        ("job", 1, {"agent": {"mode": "code"}}, "the agent's kernel was None"),
        ("job", 1, {"agent": {"interface": "seed"}}, "agent.interface_digest was None"),
        ("job", 1, {"tasks": {"ids": ["other"]}}, "a branch keeps the task"),
        ("job", 1, {"name": "solved"}, "this is another experiment"),
        ("job", 2, {"name": "resumed", "samples": 2}, "this is another experiment"),
    ],
)
def test_a_branch_that_could_not_start_is_refused(working, resumed, episode, step, changes, cause):
    farm = working.client()
    before = len(farm.runs())
    with pytest.raises(BadInput, match=cause):
        farm.branch("solved", episode, step, changes)
    assert len(farm.runs()) == before


def test_a_branch_outlives_its_source_and_none_starts_from_a_discarded_one(
    working, branch, tmp_path
):
    with ScriptedModel([gui("pyautogui.moveTo(9, 9)"), done()]) as model:
        spec = {"tasks": {"path": write_task(tmp_path / "job")}, "desktop": SMALL}
        source = working.client().submit(spec | {"policy": model.spec()})
        [whole] = source.episodes()
    seen = pixels(source.blob(whole.steps[0].screenshot)).tobytes()
    run, _ = branch(source, 1, [bash("touch ~/done"), done()])
    [episode] = run.episodes()

    source.discard(episode.group)
    with pytest.raises(BadInput, match="discarded"):
        branch(source, 1, [])
    source.delete()

    assert pixels(run.blob(episode.steps[0].screenshot)).tobytes() == seen
    assert run.blob(episode.first_screenshot)
    assert run.blob(episode.steps[0].reply.prompt)
    again, _ = branch(run, 2, [done()])
    assert [result.score for result in again.results()] == [1]


@pytest.mark.desktop
def test_a_stored_run_of_format_1_is_branched_unless_it_is_deleted_first(tmp_path):
    shutil.copytree(Path(compatibility.__file__).with_name("format-1"), tmp_path / "store")
    with running_farm(tmp_path) as farm:
        client, idle = farm.client(), {"policy": {"kind": "noop"}}
        kept = client.branch("job-run", "solved", 3, idle)
        orphan = client.branch("leased", "solved-5b7997a4", 1, idle)
        client.run("leased").delete()
        farm.start_worker()
        [episode], [failure] = kept.episodes(), orphan.results()

    assert (episode.score, episode.step_count) == (1, 4), episode.error
    assert episode.steps[1].actions[0].refusal
    assert (failure.score, failure.attempts) == (None, 1)
    assert "cannot be read: there is no run named 'leased'" in failure.error


def test_a_regrade_ends_as_the_record_did_and_a_branch_stays_one(play, working, resumed):
    source = play([bash("touch ~/done"), answer("42")], policy=PRICED)
    source.episode()
    asked = len(source.model.requests)

    [again] = regraded(working.client(), source.run).episodes()

    assert (again.score, again.stop_reason, again.answer) == (1, "answered", "42")
    assert (again.usage.cost, again.branch, len(source.model.requests)) == (0, None, asked)
    for episode in regraded(working.client(), resumed).episodes():
        assert (episode.score, episode.branch.step) == (1, 1)
        assert [step.replayed for step in episode.steps] == [True, False, False]


def test_a_lease_is_restored_while_it_runs_and_after_it_was_given_back(working, tmp_path):
    spec = {"name": "tree", "tasks": {"path": write_task(tmp_path / "job")}, "desktop": SMALL}
    farm = working.client("alice")
    with farm.lease(spec) as trunk, farm.lease(spec) as twig:
        trunk.reset()
        trunk.step(actions.bash(PREPARE))
        state = pickle.loads(pickle.dumps(trunk.save()))
        trunk.step(actions.bash("echo two >> ~/list"))

        view, info = twig.restore(state)
        assert (info["step"], view.results[0].output) == (1, "one\n")
        assert twig.step(actions.bash(FINISH))[4]["step"] == 2
        assert twig.evaluate() == 1

        trunk.restore(state)
        assert trunk.download("/home/user/list") == b"one\n"
        assert trunk.evaluate() == 0
        with pytest.raises(BadInput, match="has ended"):
            trunk.save()
        with pytest.raises(BadInput, match="beyond the end"):
            trunk.restore(state.model_copy(update={"step": 9}))
    with pytest.raises(BadInput, match="has a plan"):
        farm.lease(spec | {"name": "planned"}, plan=list(trunk.tasks.values())).restore(state)

    report = report_on(trunk.run.results(), trunk.run.groups())
    assert (report.episodes, report.cancelled, report.succeeded) == (1, 1, 0)
    assert (report.branches.episodes, report.branches.success_rate) == (2, 0.5)
    assert trunk.run.info().has_branches

    with pytest.raises(BadInput, match="say who plays on"):
        farm.branch("tree", state.episode, 1)
    with ScriptedModel([bash(FINISH), done()]) as model:
        changes = {"policy": model.spec().model_dump()}
        assert [r.score for r in farm.branch("tree", state.episode, 1, changes).results()] == [1]
    assert PREPARE in model.requests[0].text


def test_async_leases_share_a_prefix_and_one_that_diverges_says_so(working, tmp_path):
    spec = {"tasks": {"path": write_task(tmp_path / "job")}, "desktop": SMALL} | ONCE

    async def finish(farm, state, command):
        async with farm.lease(spec) as desktop:
            await desktop.restore(state)
            await desktop.step(actions.bash(command))
            return await desktop.evaluate()

    async def search():
        async with deskfarm.connect_async(working.url, TOKENS["alice"]) as farm:
            trunk = farm.lease(spec)
            await trunk.reset()
            await trunk.step(actions.bash(PREPARE))
            state = await trunk.save()
            scores = await asyncio.gather(*(finish(farm, state, c) for c in (FINISH, "true")))
            await trunk.step(actions.bash("cat /proc/sys/kernel/random/uuid"))
            with pytest.raises(EpisodeLost, match="replay: step 2 printed"):
                await trunk.restore(await trunk.save())
            return scores

    assert asyncio.run(search()) == [1, 0]


@pytest.mark.slow
def test_the_commands_never_let_a_branch_pass_for_a_whole_episode(working, resumed, tmp_path):
    command = Command(tmp_path / "home", working.environment())
    arguments = ["solved", "job", "--step", 1, "name=idle", "policy=noop", "agent=cli"]

    assert "Branches from job.0 of solved after step 1." in command("branch", *arguments).stdout

    spec = working.client().run("idle").info().spec
    assert (spec.policy.kind, spec.agent.mode, spec.desktop.width) == ("noop", "cli", 800)
    [report] = command.objects("report", "resumed")
    assert (report["success_rate"], report["branches"]["success_rate"]) == (None, 1)
    rows = csv.DictReader(io.StringIO(command("report", "resumed", "--format=csv").stdout))
    assert {row["by"]: row["scored"] for row in rows} == {"all": "0", "branches": "2"}
    [listed] = [line for line in command("runs").stdout.splitlines() if "resumed " in line]
    assert "branches" in listed
    assert "%" not in listed
    assert "branch after step 1" in command("episodes", "resumed").stdout
    assert "only with branches" in command("compare", "solved", "resumed", status=2).stderr
    assert "no whole episodes" in " ".join(command("compare", "idle", "resumed").stdout.split())
    assert "beyond the end" in command("branch", "solved", "job", "--step=9", status=2).stderr

    for form in ("osworld", "parquet", "atif"):
        command("export", "resumed", "--format", form, "--output", tmp_path / form)
    assert not list((tmp_path / "osworld").rglob("result.txt"))
    assert json.loads(next((tmp_path / "osworld").rglob("branch.json")).read_text())["score"] == 1
    table = pq.read_table(tmp_path / "parquet").to_pylist()
    assert [(row["branch"]["step"], row["replayed"]) for row in table[:2]] == [
        (1, True),
        (1, False),
    ]
    atif = json.loads(next((tmp_path / "atif").rglob("trajectory.json")).read_text())
    turns = [step for step in atif["steps"] if step["source"] == "agent"]
    assert [step.get("is_copied_context") for step in turns] == [True, None, None]


@pytest.mark.slow
def test_the_viewer_marks_branches(working, resumed):
    with running_chromium() as chromium, open_tab(chromium) as tab:
        tab.goto(f"{working.url}/#token={TOKENS['alice']}&to=/runs/resumed")
        expect(tab.locator(".report")).to_contain_text("not those of whole episodes")
        expect(tab.locator(".episodes")).to_contain_text("branch after step 1")
        tab.locator(".episodes a.row").first.click()
        tab.locator(".headline").get_by_role("link", name="job.0 of solved after step 1").click()
        expect(tab).to_have_url(re.compile("runs/solved/job.0"))


@pytest.mark.slow
def test_a_branch_at_each_step_of_some_starter_solutions_scores_1(working):
    """`python -m benchmarks.branching` takes them all."""
    names = ("calc-import-readings/gui", "browser-book-room/gui", "files-sort-downloads/cli")
    chosen = [(each, name) for each, name in solutions() if f"{each.task.id}/{name}" in names]

    problems = [outcome.problem for outcome in sweep(working.client(), chosen, slots=2)]

    assert problems == [None] * 12
