"""The plan of a real job with the tiny model, and what is said when something runs out."""

import errno
import os
import threading
from contextlib import contextmanager
from unittest.mock import Mock

import pytest

from deskfarm.client import Farm
from deskfarm.core.errors import BadInput, FarmFault, Outage
from deskfarm.core.settings import Settings
from deskfarm.store.filesystem import FolderStore
from deskfarm.training.memory import job as applying
from deskfarm.training.memory import planned, shortages
from deskfarm.training.memory.inputs import GIB
from deskfarm.training.memory.machine import cgroup_rooms
from deskfarm.training.memory.survey import Request, survey, survey_apart
from deskfarm.training.sft import sft
from deskfarm.training.spec import SftSpec, TrainSpec
from tests.support.large_models import cards
from tests.support.learning import write_data
from tests.support.model import ScriptedModel
from tests.support.tiny import TOKENS_AN_IMAGE


def request(model):
    return Request(model=str(model), adapter=None, screen=(64, 48), processor={}, lora_layers=None)


def test_a_job_that_does_not_fit_is_refused_and_may_still_try(farm, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(applying, "free_memory", lambda: 1000)
    fields = {"name": "a", "model": str(tiny), "data": write_data(tmp_path / "data", ["one"])}
    client, spec = farm.client(), SftSpec(**fields)
    with pytest.raises(BadInput, match="more of host memory"), client.open_job("sft", spec) as job:
        sft(spec, client, job)
    spec = SftSpec(**fields, learner={"check_memory": False})
    with client.open_job("sft", spec) as job:
        assert sft(spec, client, job).steps == 2
    plan = next(line.text for line in job.log() if line.text.startswith("Memory plan"))
    assert "on the CPU: learner.processes=1" in plan and "unknown" not in plan
    assert job.info().settings["learner"]["processes"] is None


def test_the_learner_and_vllm_each_get_their_own_gpus_and_the_same_images(
    tiny, tmp_path, monkeypatch
):
    found = survey(request(tiny)).model_copy(update={"gpus": cards(0, None, None)})
    monkeypatch.setattr(applying, "is_on_cpu", lambda: False)
    monkeypatch.setattr(applying, "survey_apart", lambda _: found)
    monkeypatch.setattr(applying, "free_memory", lambda: 100 * GIB)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    serve = Mock(side_effect=InterruptedError)
    monkeypatch.setattr("deskfarm.inference.serve", serve)
    monkeypatch.setattr("deskfarm.local.farm.LocalFarm.stack", Mock())
    spec = TrainSpec(policy={"model": str(tiny)}, learner={"processor": {"do_resize": False}})
    farm = Farm(Settings(home=tmp_path))
    with planned(spec, farm, Mock(list=lambda _: []), steps=1) as fit:
        assert (fit.processes, os.environ["CUDA_VISIBLE_DEVICES"]) == (1, "5")
        with pytest.raises(InterruptedError):
            farm.local.prepare(spec.run_spec("a", spec.tasks))
    policy, *_, environment = serve.call_args.args
    assert {"--device-ids=2", '--mm-processor-kwargs={"do_resize": false}'} < {*policy.server_args}
    assert environment["CUDA_VISIBLE_DEVICES"] == os.environ["CUDA_VISIBLE_DEVICES"] == "4,5,6"
    assert "PYTORCH_CUDA_ALLOC_CONF" not in {*environment, *os.environ}


@pytest.mark.desktop
def test_a_plan_gets_the_memory_of_a_vllm_whose_runs_have_ended(tiny, settings, monkeypatch):
    running = set()

    @contextmanager
    def serve(policy, *_):
        running.add(policy.model)
        with ScriptedModel([], models=[policy.model]) as server:
            yield server.url
        running.remove(policy.model)

    def submit(model):
        spec = {"name": model, "policy": {"kind": "vllm", "model": model}}
        return farm.submit(spec, tasks=[], open=True)

    monkeypatch.setattr("deskfarm.inference.serve", serve)
    monkeypatch.setattr("deskfarm.inference.probe", Mock())
    monkeypatch.setattr(applying, "free_memory", lambda: 100 * GIB * ("ended" not in running))
    spec = TrainSpec(policy={"model": str(tiny)})
    with Farm(settings) as farm:
        submit("busy")
        submit("ended").cancel()
        with planned(spec, farm, Mock(list=lambda _: []), steps=1):
            assert running == {"busy"}
        submit("ended")
        assert running == {"busy", "ended"}
    assert not running


def test_the_survey_reads_no_weights(tiny, tmp_path):
    for file in tiny.glob("*"):
        if file.suffix != ".safetensors":
            (tmp_path / file.name).symlink_to(file)
    shape = survey(request(tmp_path)).shape
    assert shape == survey(request(tiny)).shape
    assert (shape.layers, shape.stored_bytes) == (2, 4) and shape.image_tokens > TOKENS_AN_IMAGE


def test_image_settings_that_the_processor_refuses_are_named(tiny):
    with pytest.raises(BadInput, match=r"with this learner\.processor.*'abc'"):
        survey(request(tiny).model_copy(update={"processor": {"size": "abc"}}))


@pytest.mark.slow
def test_a_survey_in_a_process_of_its_own_gives_the_same_and_passes_on_a_refusal(tiny, tmp_path):
    assert survey_apart(request(tiny)).shape == survey(request(tiny)).shape
    with pytest.raises(BadInput, match="cannot be loaded as a vision-language model"):
        survey_apart(request(tmp_path))


def test_a_containers_limit_counts_and_its_page_cache_is_free(tmp_path):
    limits = {"pod": "1000", "pod/job": "max"}
    for name, limit in limits.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "memory.max").write_text(f"{limit}\n")
        (tmp_path / name / "memory.current").write_text("900\n")
        (tmp_path / name / "memory.stat").write_text("anon 600\nactive_file 100\ninactive_file 200")
    assert list(cgroup_rooms("0::/pod/job\n", tmp_path)) == [400]


@pytest.mark.parametrize(
    ("error", "kind", "setting"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), BadInput, "Set TMPDIR"),
        (FarmFault("SafetensorError: No space left on device (os error 28)"), FarmFault, "TMPDIR"),
        (Outage("the store http://a/b is full: delete runs"), Outage, "checkpoints.keep"),
        (MemoryError(), BadInput, "learner.processes"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), BadInput, "learner.recompute"),
        (FarmFault("a learner's process died, perhaps for lack of memory"), FarmFault, "kl=0"),
    ],
)
def test_running_out_names_the_setting_to_change(error, kind, setting):
    with pytest.raises(kind, match=setting), shortages.explained():
        raise error


def test_a_full_folder_is_told_from_a_full_tmpdir(tmp_path, monkeypatch):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    monkeypatch.setattr(os, "fsync", Mock(side_effect=full))
    with pytest.raises(Outage, match="DESKFARM_STORE"), shortages.explained():
        FolderStore(tmp_path).put("a", b"b")


def test_any_other_error_passes_unchanged():
    with pytest.raises(KeyError, match=r"^'a'$"), shortages.explained():
        raise KeyError("a")


def test_the_advice_is_logged_before_linux_kills_the_job(monkeypatch):
    monkeypatch.setattr(shortages, "_WATCH_SECONDS", 0.001)
    monkeypatch.setattr(shortages, "free_memory", Mock(side_effect=[8 * GIB, GIB // 10]))
    was_said = threading.Event()
    say = Mock(side_effect=lambda _: was_said.set())
    with shortages.watching_memory(say):
        assert was_said.wait(60)
    assert "0.1 GiB of memory is left" in say.call_args.args[0]
