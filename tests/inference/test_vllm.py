"""Real episodes against a real vLLM. It is slow to start, so all the tests read one run."""

import io
import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import PIL.Image
import psutil
import pytest

from deskfarm.core.calls import Image, Message, Prompt
from deskfarm.core.records import Episode
from deskfarm.inference.pools import replicas
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from tests.support.command import Command
from tests.support.prometheus import free_port, is_of_vllm, queries, scraping

pytestmark = [pytest.mark.vllm, pytest.mark.timeout(1800)]

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
TASKS = ["calc-raise-prices", "files-sort-downloads"]
IMAGE_TOKEN, TOKENS_AN_IMAGE = 49190, 64


@dataclass
class FinishedRun:
    episodes: list[Episode]
    blobs: Blobs
    vllm_groups: set[int]
    reading: replicas.ReplicaLoad | None

    @property
    def calls(self):
        return [call for episode in self.episodes for step in episode.steps for call in step.calls]


def group_members(groups):
    found = []
    for process in psutil.process_iter(["status", "cmdline"]):
        with suppress(ProcessLookupError):
            if os.getpgid(process.pid) in groups and process.info["status"] != psutil.STATUS_ZOMBIE:
                found.append(process.info["cmdline"])
    return found


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def prometheus(port, tmp_path_factory):
    with scraping(f"127.0.0.1:{port}", tmp_path_factory.mktemp("scraped"), pool="smol") as server:
        yield server


@pytest.fixture(scope="module")
def run(port, prometheus, tmp_path_factory):
    command, name = Command(tmp_path_factory.mktemp("home")), "smol"
    arguments = [f"name={name}", f"tasks.ids=[{','.join(TASKS)}]", "concurrency=1"]
    arguments += ["agent.max_slips=3", "policy.max_tokens=32"]
    arguments.append(f"policy.server_args=['--port={port}']")
    said, groups, reading = [], set(), None
    with command.start("run", "policy=vllm", f"policy.model={MODEL}", *arguments) as process:
        try:
            for line in process.stderr:
                said.append(line)
                if "vLLM is ready" in line:
                    family = psutil.Process(process.pid).children(recursive=True)
                    groups = {os.getpgid(p.pid) for p in family if "vllm" in p.name().lower()}
                    reading = replicas.read(f"http://127.0.0.1:{port}/v1", None)
            assert process.wait() == 0, "".join(said)
        finally:
            process.kill()
    listed = command.objects("episodes", name)
    episodes = [
        Episode(**{key: each[key] for key in each.keys() & Episode.model_fields}) for each in listed
    ]
    return FinishedRun(episodes, Blobs(FolderStore(command.home / "store")), groups, reading)


def test_every_episode_is_scored_at_its_first_attempt(run):
    outcomes = sorted(
        (episode.task_id, episode.status, episode.attempts) for episode in run.episodes
    )
    assert outcomes == [(task, "scored", 1) for task in TASKS]


def test_a_model_that_writes_no_call_is_told_so_and_plays_on(run):
    for episode in run.episodes:
        assert (episode.stop_reason, episode.step_count, episode.slips) == ("unparseable", 3, 3)
        for step, following in pairwise(episode.steps):
            last = run.blobs.load(Prompt, following.reply.prompt).messages[-1]
            told = [part for part in run.blobs.load(Message, last).parts if isinstance(part, str)]
            assert step.slip in "".join(told)


def test_the_store_has_each_calls_token_ids_and_logprobs(run):
    assert len(run.calls) >= len(TASKS)
    for call in run.calls:
        assert call.model == MODEL
        assert len(call.token_ids) == len(call.logprobs) == call.usage.output_tokens > 0
        assert min(call.logprobs) < 0 and max(call.logprobs) <= 0
        assert len(run.blobs.load(Prompt, call.prompt).token_ids) == call.usage.input_tokens


def test_the_model_saw_the_screenshot_that_is_stored(run):
    for episode in run.episodes:
        prompt = run.blobs.load(Prompt, episode.steps[0].calls[0].prompt)
        parts = [part for m in prompt.messages for part in run.blobs.load(Message, m).parts]
        [image] = [part.image for part in parts if isinstance(part, Image)]
        assert image == episode.first_screenshot
        assert PIL.Image.open(io.BytesIO(run.blobs.get(image))).size == (1920, 1080)
        assert prompt.token_ids.count(IMAGE_TOKEN) == TOKENS_AN_IMAGE


def test_the_second_episode_finds_the_system_prompt_in_the_servers_cache(run):
    cached = sorted(episode.steps[0].calls[0].usage.cached_tokens for episode in run.episodes)
    assert cached[0] == 0 < cached[1]


def test_the_scheduler_can_read_the_servers_queue(run):
    assert run.reading == replicas.ReplicaLoad(waiting=0)


def test_every_query_of_vllms_metrics_in_the_dashboards_and_alerts_has_data(run, prometheus):
    prometheus.rewind()
    prometheus.assert_data({name: q for name, q in queries().items() if is_of_vllm(q)}, seconds=0)


def test_no_process_of_vllm_is_left(run):
    assert run.vllm_groups
    assert group_members(run.vllm_groups) == []
