"""format-2/ was written by record.py, and must open in every later version. Never change it."""

import json
import shutil
from pathlib import Path

import pytest

from deskfarm.core.calls import Message, Prompt
from deskfarm.core.model import digest_of
from deskfarm.core.references import digest_in
from deskfarm.core.task import Task
from tests.compatibility.record import pixel_digest
from tests.compatibility.test_stored import holds, open_run, open_whole
from tests.support.farm import running_farm

STORE = Path(__file__).with_name("format-2")
SEEN = json.loads(STORE.with_suffix(".seen.json").read_text())


@pytest.fixture
def farm(tmp_path):
    shutil.copytree(STORE, tmp_path / "store")
    with running_farm(tmp_path, lease_seconds=3600) as farm:
        yield farm


def shown(run, episode):
    """The pixels of each of the episode's prompts. Its texts must have their very bytes."""

    def exact(kind, reference):
        data = run.blob(reference)
        assert digest_of(data) == digest_in(reference)
        return kind.from_bytes(data, reference)

    prompts = [exact(Prompt, step.reply.prompt) for step in run.episode(episode).steps]
    return [
        [pixel_digest(run.blob(i.image)) for m in prompt.messages for i in exact(Message, m).images]
        for prompt in prompts
    ]


@pytest.mark.parametrize("caches", ["kept", "removed"])
def test_every_record_says_what_it_said(farm, tmp_path, caches):
    if caches == "removed":
        for name in ("index.zip", "progress.json"):
            for cache in tmp_path.glob(f"store/runs/*/{name}"):
                cache.unlink()
    opened = [each for each in open_whole(farm, tmp_path) if hasattr(each, "format_version")]
    read = [each.model_dump(mode="json") for each in opened]
    kinds = ("run.json", "groups/*.json", "results/*.json", "unscored/*.json")
    for path in (path for kind in kinds for path in STORE.glob(f"runs/*/{kind}")):
        assert any(holds(each, json.loads(path.read_text())) for each in read), path
    attempts = {each["id"]: each["error"] for each in read if "worker" in each}
    assert set(attempts) == {path.stem for path in STORE.rglob("*.pack")}
    assert not [error for error in attempts.values() if error and error.startswith("damaged")]


def test_its_frames_are_the_pixels_that_the_model_received(farm):
    assert shown(farm.client().run("job-run"), "solved.0") == SEEN


def test_its_branch_and_its_regrade_outlive_their_source(farm):
    client = farm.client()
    client.job("job").delete()
    branch, regrade = client.run("branch"), client.run("regrade")
    episode = branch.episode("solved.0")
    assert (episode.score, episode.branch.run, episode.branch.step) == (1, "job-run", 2)
    assert [step.replayed for step in episode.steps] == [True, True, False, False]
    assert shown(branch, "solved.0")[:2] == SEEN[:2]
    assert (regrade.episode("solved.0").score, shown(regrade, "solved.0")) == (0.5, SEEN)
    assert all([*open_run(branch), *open_run(regrade)])


def test_its_tasks_keep_their_digests_so_that_its_runs_resume(farm):
    run = farm.client().run("job-run")
    for group in run.groups():
        assert digest_of(Task.from_bytes(run.blob(group.task), "").to_bytes()) == group.task
