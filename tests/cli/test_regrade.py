"""Regrading: on real desktops, and what is refused before any starts."""

import json
import shutil

import pytest

from deskfarm import BadInput
from deskfarm.agents import actions
from deskfarm.core.origins import Regraded
from deskfarm.core.records import RunRecord
from deskfarm.core.spec import PolicySpec
from deskfarm.protocol.runs import Submission
from tests.support.bundles import load
from tests.support.desktops import eventually
from tests.support.farm import REWARD, write_task
from tests.support.hands import end
from tests.support.model import ScriptedModel, bash, done
from tests.support.viewer import StoredRun

SMALL = {"width": 800, "height": 600}
GRADERS = {
    "right": REWARD,
    "strict": REWARD.replace("user/done", "user/Done"),
    "broken": "print('It forgets its score.')",
}


def stored(farm, run):
    """A run's objects, without the caches that reading it may write."""
    files = (farm.settings.home / "store" / "runs" / run).rglob("*")
    caches = ("index.zip", "progress.json")
    return {path: path.read_bytes() for path in files if path.is_file() and path.name not in caches}


@pytest.mark.desktop
@pytest.mark.slow
def test_mended_graders_score_the_same_episodes_and_no_model_is_asked(farm, printed, tmp_path):
    for name, grader in GRADERS.items():
        write_task(tmp_path / "old" / name, reward=grader, checkpoints=[])
        write_task(tmp_path / "mended" / name, checkpoints=[])
    for folder in ("old", "mended"):
        write_task(tmp_path / folder / "unset", setup="raise SystemExit(1)")
    farm.start_worker()
    with ScriptedModel([bash("touch ~/done"), done()] * 3) as model:
        spec = {"name": "old", "tasks": {"path": tmp_path / "old"}, "policy": model.spec()}
        old = farm.client().submit(spec | {"desktop": SMALL, "concurrency": 1, "max_attempts": 1})
        scores = {result.task_id: result.score for result in old.results()}
    assert scores == {"right": 1, "strict": 0, "broken": None, "unset": None}
    before = stored(farm, "old")

    arguments = ("regrade", "old", "name=new", "tasks.path=mended")
    text = " ".join(printed(*arguments).split())
    assert "2 scores changed, and 1 did not." in text and "1 episode that old did not" in text
    assert "broken.0 - 1 strict.0 0 1" in text
    assert f"Run new: {model.spec().model}" in text and "a regrade of old" in text
    assert stored(farm, "old") == before

    new = farm.client().run("new")
    results = list(new.results())
    lines = [line for line in printed(*arguments, "--json").splitlines() if line.startswith("{")]
    report, changes = map(json.loads, lines)
    assert (report["regrade_of"], report["scored"], report["input_tokens"]) == ("old", 3, 0)
    assert (changes["unplayed"], changes["diverged"]) == (["unset.0"], {})
    assert all(result in list(new.results()) for result in results if result.status == "scored")
    old.delete()
    assert new.blob(new.episode("strict.0").first_screenshot).startswith(b"\x89PNG")
    with pytest.raises(BadInput, match="no run named 'old'"):
        new.score_changes()


@pytest.mark.desktop
@pytest.mark.slow
def test_an_episode_whose_replay_diverges_has_no_score(farm, printed, tmp_path):
    write_task(tmp_path / "dice", solution=["head -c 32 /dev/urandom | base64 > ~/done"])
    farm.start_worker()
    spec = {"name": "old", "tasks": {"path": tmp_path / "dice"}, "desktop": SMALL}
    assert [result.score for result in farm.client().submit(spec).results()] == [1]
    text = printed("regrade", "old", "name=new", "max_attempts=1", status=1)
    assert "0 scores changed, and 0 did not." in text and "Not replayed" in text
    new = farm.client().run("new")
    assert list(new.score_changes().diverged) == ["dice.0"]
    assert [result.score for result in new.results()] == [None]


@pytest.mark.desktop
@pytest.mark.slow
def test_a_leased_run_is_regraded_without_its_client(farm, tmp_path):
    tasks = load(write_task(tmp_path / "old" / "a", reward=GRADERS["strict"]))
    mended = load(write_task(tmp_path / "mended" / "a"))
    farm.start_worker()
    with farm.client().lease(
        {"name": "old", "samples": 2, "desktop": SMALL}, plan=tasks
    ) as desktop:
        desktop.reset(tasks[0])
        desktop.step(actions.bash("touch ~/done"))
        assert desktop.evaluate() == 0
    eventually(lambda: desktop.run.info().progress.finished)
    new = farm.client().regrade("old", tasks=mended)
    assert {result.score for result in new.results()} == {1, None}
    changes = new.score_changes()
    assert ([(c.before, c.after) for c in changes.changed], changes.unplayed) == ([(0, 1)], ["a.0"])


@pytest.fixture
def source(farm, tmp_path):
    """A finished run `old` of the tasks `a` and `b`, which are also in the folder `mended`."""
    for name in "ab":
        write_task(tmp_path / "tasks" / name, setup="print('Set up.')")
    shutil.copytree(tmp_path / "tasks", tmp_path / "mended")
    run = farm.client().submit({"name": "old", "tasks": {"path": tmp_path / "tasks"}})
    recorder = StoredRun(farm.store, "scratch", {})
    recorder.name = "old"
    for episode in ("a.0", "b.0"):
        end(farm, "old", attempt=recorder.attempt(episode).id)
    eventually(lambda: farm.services.runs.archive.saved_index("old"))
    return run


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("task.json", "Make", "Create", "task b: its instruction changed"),
        ("initial_setup.py", "Set", "Put", "task b: its set-up file initial_setup.py changed"),
    ],
)
def test_a_change_to_what_the_agent_met_is_refused(
    farm, source, printed, tmp_path, file, old, new, cause
):
    path = tmp_path / "mended" / "b" / file
    path.write_text(path.read_text().replace(old, new))
    assert cause in printed("regrade", "old", "name=new", "tasks.path=mended", status=2)
    assert not farm.services.runs.archive.has("new")


def test_bad_input_is_refused_with_its_cause(farm, source, printed, tmp_path):
    write_task(tmp_path / "other")
    for arguments, cause in {
        ("olf",): "did you mean old",
        ("old", "name=old"): "a regrade is a new run",
        ("old", "samples=2"): "samples was 1, and is now 2: a regrade keeps the settings",
        ("old", "policy=noop"): "policy.kind was 'reference', and is now 'noop'",
        (
            "old",
            "tasks.path=other",
        ): "has none of the tasks that old played, such as a",
        ("old", "tasks.path=./other"): "Its task is other: an id is by default the folder's name",
        ("old", "tasks.path=nowhere"): "does not exist",
    }.items():
        assert cause in printed("regrade", *arguments, status=2)
    farm.client().submit({"name": "old", "tasks": {"path": tmp_path / "tasks"}, "samples": 2})
    assert "still running" in printed("regrade", "old", status=2)
    with pytest.raises(BadInput, match="old is not a regrade"):
        source.score_changes()


def test_a_regrade_says_where_it_looked_for_the_tasks(source, printed, tmp_path):
    shutil.rmtree(tmp_path / "tasks")
    assert "old took its tasks from" in printed("regrade", "old", status=2)


def test_a_discarded_trajectory_is_refused_and_its_task_can_be_left_out(farm, source):
    source.discard("a")
    with pytest.raises(BadInput, match=r"a\.0 of old was discarded.*exclude_ids=\[a\]"):
        farm.client().regrade("old")
    new = farm.client().regrade("old", {"tasks": {"exclude_ids": ["a"]}})
    assert ([g.key for g in new.groups()], [t.id for t in new.info().left_out]) == (["b"], ["a"])


def test_a_regrade_resumes_and_follows_its_sources_samples(farm, source, tmp_path):
    new = farm.client().regrade("old")
    assert new.name.startswith("old-regrade-")
    end(farm, new.name, score=0.5)
    new.cancel()
    again = farm.client().regrade("old")
    assert (again.name, again.receipt.kept, again.receipt.remaining) == (new.name, 1, 1)
    [change] = new.score_changes().changed
    assert (change.episode, change.before, change.after) == ("a.0", 1, 0.5)
    spec = {"name": "old", "tasks": {"path": tmp_path / "tasks"}, "samples": 2}
    with pytest.raises(BadInput, match="experiment: tasks branched or regraded from elsewhere: a"):
        farm.client().submit(spec | {"name": new.name, "samples": 1})
    farm.client().submit(spec).cancel()
    assert farm.client().regrade("old", {"name": new.name}).receipt.remaining == 3


@pytest.mark.parametrize(
    "policy",
    [
        {"kind": "vllm", "model": "gone", "weights": "withdrawn@3"},
        {"kind": "anthropic", "model": "retired", "credential": "revoked"},
        {"kind": "client"},
    ],
    ids=lambda policy: policy["kind"],
)
def test_the_policy_need_not_exist_any_more(farm, source, tmp_path, policy):
    archive = farm.services.runs.archive
    record = archive.record("old")
    spec = record.spec.model_copy(update={"policy": PolicySpec(**policy)})
    archive.update(RunRecord(**dict(record) | {"spec": spec}))
    new = farm.client().regrade("old", {"name": "new"})
    assert new.info().spec.policy.model == policy.get("model")
    assert [each.pool for each in farm.services.ledger.demand()[1] if each.run == "new"] == [None]
    if policy["kind"] == "client":
        with pytest.raises(BadInput, match="takes no more episodes"):
            farm.client().lease({"name": "new"}).reset(load(tmp_path / "tasks")[0], timeout=0)


def test_the_scheduler_checks_what_a_client_claims(farm, source):
    info, user = source.info(), farm.client().user()
    origin = Regraded(run="old", created=info.created)
    a, b = (group.model_copy(update={"regraded": origin}) for group in source.groups())
    spec = info.spec.model_copy(update={"name": "new"})
    other = spec.model_copy(update={"policy": PolicySpec(kind="noop")})
    for submission, cause in [
        (Submission(spec=other, groups=[a]), "policy.kind was 'reference'"),
        (Submission(spec=spec, groups=[a.model_copy(update={"samples": 2})]), "no such group"),
        (Submission(spec=spec, groups=[source.groups()[0], b]), "all its groups"),
        (Submission(spec=spec, groups=[a], open=True), "is not open"),
    ]:
        with pytest.raises(BadInput, match=cause):
            farm.services.submissions.submit(submission, user)
