import csv
import json
import os
import signal
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import deskfarm
from deskfarm.cli.jobs import pod
from tests.support.command import Command
from tests.support.desktops import eventually
from tests.support.farm import processes_of
from tests.support.trees import read_tree


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("DESKFARM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def scalars(folder):
    events = EventAccumulator(str(folder)).Reload()
    return [(event.step, event.value) for event in events.Scalars("loss")]


def test_jobs_chain_and_their_files_log_and_curves_can_be_fetched(printed, home):
    assert "The text is 007." in printed("toy", "name=one", "word=007", "tensorboard=boards")
    printed("toy", "name=two", "word=!", "source.path=job:one/sub", "output=my é")
    assert Path("my é/sub/text").read_text() == "007!"
    assert list(home.glob("inputs/*")) == []

    printed("download", "one")
    printed("download", "two", "steps", "-o", "steps")
    assert read_tree(Path("one")) == {"sub/text": b"007"}
    assert read_tree(Path("steps")) == {"1": b"", "2": b""}
    assert "Starting one." in printed("logs", "one", "-f")
    assert "The text is 007!." in printed("attach", "two")
    rows = list(csv.reader(printed("curves", "one").splitlines()))
    assert rows == [["step", "loss"], ["1", "1.0"], ["2", "0.5"]]
    printed("curves", "two", "--tensorboard", "boards")
    assert scalars("boards/one") == scalars("boards/two") == [(1, 1), (2, 0.5)]

    assert "two is not running" in printed("cancel", "two")
    assert "Deleted two" in printed("delete", "two")
    listed = map(json.loads, printed("jobs", "--json").splitlines())
    assert [(job["name"], job["state"]) for job in listed] == [("one", "done")]


def test_bad_input_is_named_before_a_job_starts(printed, farm):
    printed("toy", "name=one", "word=a")
    Path("file").touch()
    for arguments, message in [
        ("toy", "give word"),
        ("toy word=a wrd=b", "wrd is not a setting; did you mean word?"),
        ("toy word=a source.path=fil", "source.path: fil does not exist; did you mean file?"),
        ("toy word=a source.path=job:on", "source.path: there is no job named 'on'; did you mean"),
        ("toy word=a output=file", "output: file is a file"),
        ("toy word=a --gpus 1", "needs --cluster"),
        ("toy word=a --cluster --gpus 1", "jobs.light.maxGpus is 0"),
        ("toy word=a --cluster -d output=out", "a pod cannot write output"),
        ("toy word=a --cluster tensorboard=out", "a pod cannot write tensorboard"),
        ("toy word=b name=one", "word was 'a', and is now 'b'"),
        ("download one outpu", "has no outpu: it is done, and has output, steps, summary.json"),
        ("download one -o file", "cannot be written"),
        ("cancel onee", "did you mean one?"),
    ]:
        assert message in printed(*arguments.split(), status=2)
    assert [(info.name, info.starts) for info in farm.client().jobs()] == [("one", 1)]
    assert "word: ???" in printed("toy", "--cfg")
    assert "has no ../one" in printed("toy", "word=a", "source.path=job:one/../one", status=2)


@pytest.mark.parametrize("model", ["mine", "./mine", "~/absent", "{here}/mine"])
def test_a_model_on_this_machine_is_refused_before_it_waits_for_a_pod(printed, farm, model):
    Path("mine").mkdir()
    arguments = ["sft", f"model='{model.format(here=Path.cwd())}'", "data=mine", "--cluster", "-d"]
    assert "copy it to the chart's jobs.cacheClaim" in printed(*arguments, status=2)
    assert farm.client().jobs() == []


def test_a_pod_runs_a_job_from_what_was_shipped(printed, farm, kubernetes, monkeypatch, tmp_path):
    Path("mine").mkdir()
    Path("mine/text").write_text("shipped, ")
    printed("toy", "name=far", "word=and run", "source.path=mine", "--cluster", "-d")
    Path("mine").rename("gone")
    with monkeypatch.context() as in_pod:
        in_pod.setenv("DESKFARM_TOKEN", kubernetes.token())
        assert pod.main("far") == 0
        assert pod.main("far") == 1  # Its token ended with it.
    assert "The text is shipped, and run." in printed("attach", "far")


def test_a_pod_that_finds_no_scheduler_asks_for_another_try(farm, monkeypatch):
    farm.stop_scheduler()
    for variable, value in farm.environment().items():
        monkeypatch.setenv(variable, value)
    assert pod.main("any") == os.EX_TEMPFAIL


def test_a_detached_job_that_is_killed_resumes_where_it_was(home, tmp_path):
    command = Command(home, module="tests.support.toy_job")
    with deskfarm.connect() as farm:
        farm.user()  # It keeps the stack up, and so the dead process's heartbeat.
        started = command("toy", "name=long", "word=a", f"gate={tmp_path / 'shut'}", "-d")
        assert "`deskfarm attach long` follows it" in started.stderr
        job = farm.job("long")
        eventually(lambda: "At the gate." in [line.text for line in job.log()])
        pid = job.info().holder.pid
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: pid not in [process.pid for process in processes_of(home)])
        assert command.objects("toy", "name=long", "word=a") == [{"text": "a", "steps_taken": [2]}]
    eventually(lambda: not processes_of(home))
