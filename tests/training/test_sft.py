"""`sft` on a real farm and store, with the tiny model."""

import itertools

import numpy as np
import pytest

from deskfarm.client import Job
from deskfarm.core.errors import BadInput
from deskfarm.training.sft import sft
from deskfarm.training.spec import SftSpec
from tests.support.farm import running_farm
from tests.support.learning import dying, tensors_in, write_data

_numbers = itertools.count()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def client(shared):
    return shared.client()


@pytest.fixture
def spec(tiny, tmp_path):
    """Six steps. Dropout makes them depend on the random state."""
    data = write_data(tmp_path / "data", ["one", "two", "three", "four", "five"])
    fields = {
        "model": str(tiny),
        "data": data,
        "batch_size": 2,
        "learner": {"method": "lora", "lora": {"dropout": 0.3}},
        "optimizer": {"lr": 0.01},
        "checkpoints": {"every": 2},
    }
    return lambda **more: SftSpec.checked({"name": f"sft-{next(_numbers)}"} | fields | more)


def run(client, spec):
    with client.open_job("sft", spec) as job:
        return sft(spec, client, job)


def assert_same_output(client, names, folder):
    for name in names:
        client.job(name).download(folder / name)
    ours, theirs = (tensors_in(folder / name) for name in names)
    np.testing.assert_equal(ours, theirs)
    ours, theirs = (client.job(name).curves()["loss"] for name in names)
    assert ours == theirs


def test_a_job_that_dies_while_saving_resumes_to_the_same_weights(client, spec, tmp_path):
    whole, broken = spec(), spec()
    summary = run(client, whole)
    assert (summary.examples, summary.steps) == (5, 6)
    assert summary.last_loss < summary.first_loss

    with dying(Job, "save_folder", lambda path, _: path == "checkpoints/000004"):
        run(client, broken)
    assert run(client, broken) == summary
    assert "Resuming after step 2." in [line.text for line in client.job(broken.name).log()]
    assert_same_output(client, [whole.name, broken.name], tmp_path)


@pytest.mark.slow
def test_the_command_can_be_killed_and_go_on(shared, client, spec, command, tmp_path):
    whole, killed = (spec(epochs=8, checkpoints={"every": 1}) for _ in range(2))
    (tmp_path / "killed.yaml").write_text(killed.model_dump_json())
    arguments = ["sft", "--config-dir", tmp_path, "--config-name", "killed"]
    with command.start(*arguments, **shared.environment()) as process:
        try:
            assert any("Step 3/24" in line for line in process.stderr)
        finally:
            process.kill()
    run(client, killed)
    run(client, whole)
    assert any(line.text.startswith("Resuming after") for line in client.job(killed.name).log())
    assert_same_output(client, [whole.name, killed.name], tmp_path)


def test_the_newest_checkpoints_stay_and_so_does_the_best(client, spec, tmp_path):
    """It learns only `a`, so its loss on anything else grows."""
    chosen = spec(
        data=write_data(tmp_path / "data", ["a" * 20] * 5),
        validation=write_data(tmp_path / "other", ["bcdefghijklmnopqrstuvwxyz"]),
        optimizer={"lr": 0.1, "schedule": "constant"},
        learner={"method": "full"},
        checkpoints={"every": 1, "keep": 2},
    )
    summary, job = run(client, chosen), client.job(chosen.name)
    assert summary.validation == job.curves()["validation_loss"]
    assert summary.best_step == min(summary.validation, key=summary.validation.get) < 5
    kept = [f"{step:06}" for step in (summary.best_step, 5, 6)]
    assert job.list("checkpoints") == job.list("models") == kept


def test_data_that_changed_under_a_job_is_refused(client, spec):
    chosen = spec(epochs=1)
    run(client, chosen)
    write_data(chosen.data, ["six"])
    with pytest.raises(BadInput, match=f"has changed since {chosen.name} began"):
        run(client, chosen)


def test_a_data_set_with_no_success_stops_the_job_before_the_model_is_loaded(
    client, spec, tmp_path
):
    chosen = spec(model="never/loaded", data=write_data(tmp_path / "empty", []))
    with pytest.raises(BadInput, match="holds no success"):
        run(client, chosen)
    assert client.job(chosen.name).info().state == "failed"


def test_the_validation_loss_is_that_of_one_batch_whatever_the_batches(client, spec, tmp_path):
    """The replies differ in length, so a mean of the batches' means would be another number."""
    fields = {
        "data": write_data(tmp_path / "one", ["a"]),
        "validation": write_data(tmp_path / "held", ["a", "bcdefghijklmnop", "too long" * 999]),
        "epochs": 1,
    }
    whole, split = (run(client, spec(batch_size=size, **fields)).validation for size in (3, 1))
    assert split == pytest.approx(whole, rel=1e-5)
