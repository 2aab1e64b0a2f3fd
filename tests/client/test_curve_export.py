"""TensorBoard's events are read back in tests/cli/jobs/test_commands.py."""

import pytest

from deskfarm.client import curve_export
from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import JobSpec


def test_a_missing_package_is_named_before_the_job_starts(farm, monkeypatch):
    monkeypatch.setattr(curve_export, "find_spec", lambda _: None)
    with pytest.raises(BadInput, match="pip install wandb"):
        farm.client().open_job("toy", JobSpec(wandb="project")).__enter__()
    assert farm.client().jobs() == []


def test_a_resumed_job_continues_one_wandb_run(request, monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for folder in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{folder}", str(tmp_path))
    wandb = pytest.importorskip("wandb", reason="the extra `wandb` is not installed")
    request.addfinalizer(wandb.teardown)
    client, seen = request.getfixturevalue("farm").client(), []
    for step in (5, 3):
        with client.open_job("toy", JobSpec(name="a", wandb="project")) as job:
            job.record(step, {"loss": step / 2})
            seen.append((wandb.run.id, wandb.run.summary["step"], wandb.run.summary["loss"]))
    assert seen == [(seen[0][0], 5, 2.5), (seen[0][0], 3, 1.5)]
