"""Episodes with one attempt each, while a real vLLM and the link to it fail under their calls."""

import re
from contextlib import contextmanager
from threading import Event

import httpx
import psutil
import pytest

from deskfarm.core.pools import Pool
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.links import Link
from tests.support.model import bash
from tests.support.vllm import SMOL

pytestmark = [pytest.mark.vllm, pytest.mark.timeout(1800)]

# The model is too small to write a call, so its sampling is held to this one.
REPLY = bash("echo whole >> ~/steps", say="Go.")
REWARD = "print('REWARD:', int(open('/home/user/steps').read() == 'whole\\n'))"


@pytest.fixture(scope="module")
def port(vllm_farm):
    return httpx.URL(vllm_farm.settings.pools[SMOL].urls[0]).port


@pytest.fixture(scope="module")
def link(port):
    with Link(port) as link:
        yield link


@pytest.fixture(scope="module")
def farm(link, tmp_path_factory):
    """Its pool's only replica is the shared vLLM, which is started again whenever it dies."""
    pool = Pool(name="smol", urls=[f"http://127.0.0.1:{link.port}/v1"])
    with running_farm(tmp_path_factory.mktemp("farm"), pools={SMOL: pool}) as farm:
        farm.start_worker()
        yield farm


@pytest.fixture
def generating(farm, port, tmp_path):
    """Its block begins while vLLM writes a reply, and the run must then end unharmed."""

    def is_generating():
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", timeout=60).text
        return re.search(r"^vllm:num_requests_running\S* [1-9]", metrics, re.MULTILINE)

    @contextmanager
    def generating(**policy):
        policy |= {"kind": "vllm", "model": SMOL, "max_tokens": 200, "patience": 900}
        policy["extra_body"] = {"structured_outputs": {"choice": [REPLY]}}
        spec = {
            "name": tmp_path.name,
            "tasks": {"path": write_task(tmp_path / "task", reward=REWARD)},
            "samples": 2,
            "max_attempts": 1,
            "agent": {"max_steps": 1, "prompt": "Do it."},
            "policy": policy,
        }
        run = farm.client().submit(spec)
        eventually(is_generating)
        yield
        episodes = list(run.episodes())
        assert [(e.score, e.attempts, e.error) for e in episodes] == [(1, 1, None)] * 2
        assert [step.reply.text for e in episodes for step in e.steps] == [REPLY] * 2

    return generating


def engine():
    family = psutil.Process().children(recursive=True)
    [found] = [process for process in family if "EngineCor" in process.name()]
    return found


def test_a_reply_is_reset_in_the_middle_of_its_command(generating, link):
    with generating():
        cut = link.cut_next(b"echo who")
    assert cut.is_set()


def test_the_link_goes_silent_for_longer_than_the_time_out(generating, link):
    with generating(timeout=30):
        swallowed = link.forget_all()
    assert swallowed.is_set()


def test_the_engine_is_killed_and_its_server_says_so(generating, link):
    said = Event()
    with link.watching(b"EngineCore encountered an issue", said), generating():
        engine().kill()
    assert said.is_set()


def test_the_server_is_killed(generating):
    with generating():
        engine().parent().kill()
