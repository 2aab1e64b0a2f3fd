import json

import pytest

from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.training.label import LabelSpec, label
from tests.support.bundles import load
from tests.support.farm import write_task
from tests.support.model import ScriptedModel, bash, by_turn, done


def run_label(farm, tmp_path, script):
    tasks, client = {"path": write_task(tmp_path / "touch")}, farm.client()
    farm.start_worker()
    with ScriptedModel(script) as model:
        small = {"width": 800, "height": 600}
        spec = LabelSpec(name="b", tasks=tasks, samples=1, policy=model.spec(), desktop=small)
        with client.open_job("label", spec) as job:
            summary = label(spec, client, job)
    job.download(tmp_path / "labelled")
    return summary


@pytest.mark.desktop
def test_real_rollouts_label_a_task_and_the_evidence_is_kept(farm, tmp_path):
    summary = run_label(farm, tmp_path, by_turn(bash("touch done"), done()))
    assert (summary.cli, summary.gui, summary.winners["cli"]) == (1, 0, {"simplicity": 1})
    assert [loaded.task.cli_preferred for loaded in load(tmp_path / "labelled")] == [True]
    modes = json.loads((tmp_path / "labelled" / "evidence.jsonl").read_text())["modes"]
    successes = {each["run"]: each["successes"] for each in modes.values()}
    assert successes == {"b-gui": [], "b-cli": ["touch.0"], "b-hybrid": ["touch.0"]}


@pytest.mark.slow
def test_a_policy_that_solves_nothing_stops_the_job_with_the_cause(farm, tmp_path):
    with pytest.raises(DeskfarmError, match=r"none of 3 episodes succeeded.*unparseable"):
        run_label(farm, tmp_path, ["Hello."])


def test_a_mode_cannot_be_chosen():
    with pytest.raises(BadInput, match="every mode itself"):
        LabelSpec.checked({"agent": {"mode": "gui"}})
