"""Starting and stopping, with a stand-in for the `vllm` program. test_vllm.py runs the real one."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from deskfarm.core.calls import Message
from deskfarm.core.errors import BadInput, PolicyUnusable
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, PolicySpec
from deskfarm.inference import probe, serve
from deskfarm.inference.serving import command
from deskfarm.runtime.polling import poll
from tests.support.model import MODEL
from tests.support.policies import HELLO, policy_for

SPEC = PolicySpec(kind="vllm", model=MODEL)

# Like vLLM, it has an engine in a second process. This one outlives it, and ignores SIGTERM.
STAND_IN = f"""#!{sys.executable}
import json, os, signal, subprocess, sys
sys.path.insert(0, {str(Path(__file__).parents[3])!r})
from tests.support.model import ScriptedModel

engine = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 600"])
with open(sys.argv[0] + ".json", "w") as notes:
    json.dump({{"group": os.getpgrp(), "environment": dict(os.environ)}}, notes)
if "--broken" in sys.argv:
    sys.exit("ValueError: no such model" + "\\n  a frame" * 99 + "\\nRuntimeError: see above")
if "--crowded" in sys.argv:
    free = float(sys.argv[sys.argv.index("--crowded") + 1])
    shares = [word.partition("=")[2] for word in sys.argv if "--gpu-memory-utilization=" in word]
    if free < 24 * float(shares[-1] if shares else 0.92):
        sys.exit(
            f"ValueError: Free memory on device cuda:0 ({{free}}/24.0 GiB) on startup is less "
            "than desired GPU memory utilization"
        )
if "--cramped" in sys.argv:
    print("Auto-fit max_model_len: reduced from 262144 to 9216 to fit in", flush=True)
if os.path.exists(sys.argv[0] + ".spoilt"):
    sys.exit("OSError: the weights are gone")

def reply(request):
    if "Crash" in request.text:
        print("torch.OutOfMemoryError: CUDA out of memory", flush=True)
        print("(APIServer) WARNING This can cause OSError: Too many open files", flush=True)
        os._exit(3)
    return "Hi."

with ScriptedModel(reply, port=int(sys.argv[sys.argv.index("--port") + 1])):
    signal.pause()
"""


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr("deskfarm.inference.serving.server._START_POLL_SECONDS", 0.02)
    program = tmp_path / "a vllm"
    program.write_text(STAND_IN)
    program.chmod(0o755)
    return Settings(home=tmp_path / "home", vllm=str(program))


def notes(settings):
    return json.loads(Path(settings.vllm + ".json").read_text())


def survivors(settings):
    group, found = notes(settings)["group"], []
    for process in psutil.process_iter(["status"]):
        with suppress(ProcessLookupError):
            if os.getpgid(process.pid) == group and process.info["status"] != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def test_the_server_answers_on_loopback_without_telemetry_and_leaves_nothing(settings):
    said = []
    with serve(SPEC, AgentSpec(), settings, said.append) as url:
        probe(SPEC.model_copy(update={"url": url}), None)
        assert url.startswith("http://127.0.0.1:")
        assert len(survivors(settings)) >= 3
    assert survivors(settings) == []
    assert notes(settings)["environment"]["VLLM_NO_USAGE_STATS"] == "1"
    [log] = (settings.home / "logs").iterdir()
    assert str(log) in said[0]


def test_nothing_is_left_when_we_are_killed(settings):
    script = (
        "from tests.inference.serving.test_server import *\n"
        f"settings = Settings(home={str(settings.home)!r}, vllm={settings.vllm!r})\n"
        "with serve(SPEC, AgentSpec(), settings, lambda line: None):\n"
        "    print('ready', flush=True)\n"
        "    input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[3]}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as owner:
        assert owner.stdout.readline() == b"ready\n"
        assert psutil.Process(owner.pid).children()
        owner.kill()
    assert poll(lambda: survivors(settings) == [], timeout=60, interval=0.05)
    assert [folder.name for folder in settings.home.iterdir()] == ["logs"]


def test_a_server_that_exits_is_reported_with_its_first_error_and_the_end_of_its_log(settings):
    spec = SPEC.model_copy(update={"server_args": ["--broken"]})
    expected = pytest.raises(BadInput, match=r"(?s)code 1.*\.log:.*no such model.*see above$")
    with expected, serve(spec, AgentSpec(), settings, print):
        pass
    assert survivors(settings) == []


def test_a_gpu_that_is_partly_in_use_gives_what_is_free(settings):
    spec, said = SPEC.model_copy(update={"server_args": ["--crowded", "21.0"]}), []
    with serve(spec, AgentSpec(), settings, said.append) as url:
        probe(SPEC.model_copy(update={"url": url}), None)
    assert any("vLLM gets 79% of it" in line for line in said)
    assert survivors(settings) == []


@pytest.mark.parametrize("theirs", [["2.0"], ["21.0", "--gpu-memory-utilization=0.9"]])
def test_a_server_that_finds_no_memory_is_reported_with_the_setting_to_change(settings, theirs):
    spec = SPEC.model_copy(update={"server_args": ["--crowded", *theirs]})
    expected = pytest.raises(
        BadInput, match=r"lower --gpu-memory-utilization in policy\.server_args"
    )
    with expected, serve(spec, AgentSpec(), settings, print):
        pass


def test_a_server_says_that_it_has_shortened_the_context_and_gets_the_variables_given(settings):
    spec, said = SPEC.model_copy(update={"server_args": ["--cramped"]}), []
    with serve(
        spec, AgentSpec(), settings, said.append, os.environ | {"CUDA_VISIBLE_DEVICES": "3"}
    ):
        assert "9,216 of the model's 262,144 tokens" in said[-2]
    assert notes(settings)["environment"]["CUDA_VISIBLE_DEVICES"] == "3"


def complete(url, blobs, messages=HELLO):
    with policy_for(SPEC.model_copy(update={"url": url}), blobs) as policy:
        return policy.complete(messages).text


def test_a_server_that_dies_is_started_again_in_its_place(settings, blobs):
    said = []
    with serve(SPEC, AgentSpec(), settings, said.append) as url:
        first = survivors(settings)
        os.kill(notes(settings)["group"], signal.SIGKILL)
        assert complete(url, blobs) == "Hi."
        assert not set(first) & set(survivors(settings))
    assert survivors(settings) == []
    assert sum("has died" in line and "signal 9" in line for line in said) == 1


@pytest.mark.parametrize(
    ("restarts", "cause"), [(True, "code 3.*CUDA out of memory"), (False, "weights are gone")]
)
def test_a_server_that_keeps_dying_stops_the_run_with_the_cause(
    settings, blobs, monkeypatch, restarts, cause
):
    monkeypatch.setattr("deskfarm.inference.serving.supervisor.RESTARTS", 1)
    with serve(SPEC, AgentSpec(), settings, print) as url:
        if not restarts:
            Path(settings.vllm + ".spoilt").touch()
        with pytest.raises(PolicyUnusable, match=f"died 2 times.*{cause}"):
            complete(url, blobs, [Message(role="user", parts=["Crash."])])
        assert survivors(settings) == []


def test_a_missing_program_is_reported_with_the_fix(tmp_path):
    settings = Settings(home=tmp_path, vllm=str(tmp_path / "absent"))
    expected = pytest.raises(BadInput, match=r"absent, which was not found.*DESKFARM_VLLM")
    with expected, serve(SPEC, AgentSpec(), settings, print):
        pass


def arguments(*theirs, on_cpu=False):
    spec = SPEC.model_copy(update={"server_args": list(theirs)})
    return command.arguments(spec, AgentSpec(max_images=7), 1234, on_cpu=on_cpu)


def test_the_server_takes_as_many_images_as_the_agent_sends_and_reports_its_cache():
    words = arguments()
    assert json.loads(words[words.index("--limit-mm-per-prompt") + 1])["image"] == 7
    assert {"--enable-prefix-caching", "--enable-prompt-tokens-details"} <= set(words)
    assert "--dtype" not in words and "--dtype" in arguments(on_cpu=True)


def test_the_context_is_the_longest_that_fits_unless_the_user_chooses():
    assert command.value(arguments(), "--max-model-len") == "auto"
    assert command.value(arguments("--max_model_len", "9"), "--max-model-len") == "9"
    assert "auto" not in arguments("--max_model_len", "9")


@pytest.mark.parametrize("model", ["Qwen/Qwen3-VL-8B-Instruct", "/models/qwen3.5-9b"])
def test_qwen3_sets_memory_aside_for_a_screen_and_not_for_its_largest_image(model):
    words = command.arguments(PolicySpec(kind="vllm", model=model), AgentSpec(), 1, on_cpu=False)
    limits = json.loads(command.value(words, "--limit-mm-per-prompt"))
    assert limits == {"image": {"count": 5, "width": 3840, "height": 2160}, "video": 0}


def test_replies_are_capped_only_on_a_cpu_and_only_if_the_run_sets_no_limit():
    limited = SPEC.model_copy(update={"max_tokens": 2000})
    assert command.CPU_REPLY_CAP in arguments(on_cpu=True)
    assert command.CPU_REPLY_CAP not in arguments()
    assert command.CPU_REPLY_CAP not in command.arguments(limited, AgentSpec(), 1, on_cpu=True)


def test_the_users_arguments_replace_ours_however_they_are_spelt():
    theirs = ["--port=99", "--no-enable-prefix-caching", "--limit_mm_per_prompt.image", "1"]
    words = arguments(*theirs, "--host", "0.0.0.0")
    assert not {"--port", "--enable-prefix-caching", "--limit-mm-per-prompt"} & set(words)
    assert command.base_url(words) == "http://127.0.0.1:99/v1"


def test_adapters_are_enabled_only_for_a_run_with_weights_and_are_narrower_on_a_cpu():
    def rank(on_cpu):
        spec = SPEC.model_copy(update={"weights": "tuned"})
        words = command.arguments(spec, AgentSpec(), 1, on_cpu=on_cpu)
        return words[words.index("--max-lora-rank") + 1]

    assert (rank(on_cpu=False), rank(on_cpu=True)) == ("64", "16")
    assert "--enable-lora" not in arguments()


def test_a_server_at_a_revision_takes_no_full_weights():
    at_a_revision = SPEC.model_copy(update={"server_args": ["--revision=v1"]})
    modes = [command.weights_environment(s)["VLLM_SERVER_DEV_MODE"] for s in (SPEC, at_a_revision)]
    assert modes == ["1", "0"]
