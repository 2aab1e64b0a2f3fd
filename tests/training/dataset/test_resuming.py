"""A teacher's run stores its whole prompt, which must not tie the job to one release."""

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.training.dataset import DatasetSpec, dataset, teacher_notes
from tests.support.farm import write_task
from tests.support.model import ScriptedModel, bash, by_turn, done
from tests.support.stand_ins import stand_in_worker


def test_a_job_resumes_under_a_reworded_prompt_but_not_with_other_notes(
    farm, tmp_path, monkeypatch
):
    client, notes = farm.client(), tmp_path / "notes"
    notes.mkdir()
    (notes / "os.md").write_text("Prefer the shell.")
    task = write_task(tmp_path / "a", reward="print('REWARD: 1')", domain="os")

    def make():
        fields = {"tasks": {"path": task}, "agent": {"mode": "cli"}, "notes": notes}
        spec = DatasetSpec(name="taught", policy=model.spec(), **fields)
        with client.open_job("dataset", spec) as job:
            return dataset(spec, client, job)

    with ScriptedModel(by_turn(bash("true"), done())) as model, stand_in_worker(farm):
        first = make()
        monkeypatch.setattr(teacher_notes, "system_prompt", lambda *_: "A later release's words.")
        assert make() == first
        assert len(model.requests) == 2
        (notes / "os.md").write_text("Prefer Python.")
        with pytest.raises(BadInput, match=r"another experiment: agent\.prompt"):
            make()
