import dataclasses
import gc
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from pytest import approx

from deskfarm.core.calls import Image, Message
from deskfarm.core.errors import BadInput, Forbidden, NotFound
from deskfarm.core.records import Result
from deskfarm.core.references import AttemptId
from deskfarm.store.blobs import Blobs
from deskfarm.store.trajectories import pack_key
from tests.support.bundles import load
from tests.support.desktops import eventually
from tests.support.farm import running_farm, write_task
from tests.support.model import tokens
from tests.support.sampled import CLICK, COMMAND, TYPO, open_run, play, screen


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def task(tmp_path):
    return load(write_task(tmp_path / "a", cli_preferred=True))[0]


@pytest.fixture
def run(farm, tmp_path):
    run = open_run(farm.client(), tmp_path.name)
    yield run
    run.cancel()


def keys(run, **options):
    return [group.key for group in run.samples(wait=False, **options)]


def test_a_group_becomes_a_sample_for_each_step(farm, run, task):
    run.add("g", task, 4)
    for score, actions in ((1, [COMMAND]), (1, [CLICK]), (0, [TYPO, CLICK]), (0, [CLICK])):
        play(farm, run.name, score, actions, version=7)
    group = next(run.samples())
    samples = group.samples()
    assert (group.task_id, group.rewards) == ("a", [1.1, 1, 0, 0])
    advantages = [sample.advantage for sample in samples]
    assert advantages == approx([0.9464, 0.7818, -1.1641, -0.8641, -0.8641], abs=5e-5)
    sample = pickle.loads(pickle.dumps(samples[3]))
    assert (sample.episode, sample.step, sample.weight_version) == ("g.2", 1, 7)
    assert (sample.prompt_token_ids, sample.images) == (tokens("g.2"), [screen(run.name, "g.2", 1)])
    assert (sample.text, sample.token_ids, sample.logprobs) == ("ok", tokens("ok"), [-0.5, -0.25])


def test_a_screenshot_that_all_episodes_show_is_downloaded_and_held_once(farm, run, task):
    shown = Message(role="user", parts=[Image(image=Blobs(farm.store).put(b"the first screen"))])
    run.add("g", task, 8)
    for _ in range(8):
        play(farm, run.name, 1, [CLICK, CLICK], asked=(shown, [1000, 1000]))
    group = next(run.samples())
    source = mock.Mock(wraps=run)
    samples = dataclasses.replace(group, source=source).samples()
    # Each episode's prompt names its own copy of the message.
    assert source.blob.call_count == len(["message", "screenshot", *["prompt"] * 8])
    assert len({id(sample.images[0]) for sample in samples}) == 1
    assert samples[0].prompt_token_ids[0] is samples[1].prompt_token_ids[1]


def test_a_call_that_a_tool_made_is_no_sample(farm, run, task):
    run.add("g", task)
    play(farm, run.name, 1, purpose="tool")
    assert next(run.samples()).samples() == []


def test_a_group_comes_only_when_all_of_it_has_ended(farm, run, task):
    for key in ("first", "second"):
        run.add(key, task, 2)
    for _ in range(3):
        play(farm, run.name, 1)
    assert keys(run) == ["first"]
    assert keys(run, skip=lambda key: key == "first") == []
    run.cancel()
    assert [group.key for group in run.samples()] == ["first"]


def test_no_group_comes_twice_when_redis_is_lost(farm, run, task):
    for key in ("first", "second"):
        run.add(key, task, 2)
    for _ in range(3):
        play(farm, run.name, 1)
    groups = run.samples()
    assert next(groups).key == "first"
    farm.redis.client.flushall()
    run.info()
    play(farm, run.name, 0)
    run.close()
    assert [(group.key, group.rewards) for group in groups] == [("second", [1.1, 0])]


def test_a_failed_episode_is_left_out_and_never_counted_as_a_zero(farm, run, task):
    run.add("g", task, 3)
    for score in (1, None, 1):
        play(farm, run.name, score)
    group = next(run.samples())
    assert (group.rewards, group.has_variance) == ([1.1, 1.1], False)
    assert [failure.id for failure in group.failures] == ["g.1"]


@pytest.mark.parametrize(("last", "rewards", "failed"), [(0, [1.1, 0], 0), (None, [1.1], 1)])
def test_a_failed_episode_is_replaced_a_set_number_of_times(farm, run, task, last, rewards, failed):
    run.add("g", task, 2)
    with ThreadPoolExecutor() as pool:
        coming = pool.submit(next, run.samples(retries=2))
        played = [play(farm, run.name, score).id for score in (1, None)]
        for score in (None, last):
            eventually(lambda: not farm.services.runs.archive.result(run.name, "g.1"))
            played.append(play(farm, run.name, score).id)
        group = coming.result()
    assert played == ["g.0", "g.1", "g.1", "g.1"]
    assert (group.rewards, group.replaced, run.info().progress.failed) == (rewards, 2, failed)
    assert run.episode("g.1").attempts == len(run.attempts("g.1")) == 3


def test_a_retry_outlasts_redis_and_never_undoes_a_score(farm, run, task):
    run.add("g", task, 2)
    for score in (1, None):
        play(farm, run.name, score)
    assert run.retry("g.0") and run.retry("g.1")
    farm.redis.client.flushall()
    progress = run.info().progress
    assert (progress.scored, progress.failed, progress.pending) == (1, 0, 1)


def test_a_closed_run_keeps_its_failures(farm, run, task):
    run.add("g", task)
    play(farm, run.name, None)
    run.close()
    [group] = run.samples(retries=2)
    assert (len(group.failures), group.replaced) == (1, 0)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"token_ids": None}, "no token ids"),
        ({"logprobs": None}, "no logprobs for 2 tokens"),
        ({"logprobs": [-1]}, "1 logprobs for 2 tokens"),
    ],
)
def test_a_server_without_tokens_is_refused_at_the_first_episode(farm, run, task, reply, cause):
    run.add("g", task, 8)
    play(farm, run.name, 0, **reply)
    with pytest.raises(BadInput, match=rf"episode g\.0, the server of m returned {cause}"):
        keys(run)


def test_a_policy_that_is_no_model_is_refused_before_any_episode(farm):
    with pytest.raises(BadInput, match="policy=reference calls no model"):
        farm.client().submit({"name": "replayed"}, tasks=[], open=True).samples()


def test_another_thread_can_end_the_wait(run):
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(list, run.samples(stop=stop))
        stop.set()
        assert waiting.result() == []


def test_the_stream_lets_go_of_the_groups_that_it_has_given(farm, run, task, monkeypatch):
    def held():
        gc.collect()
        return sum(type(it) is Result and it.group.startswith("held") for it in gc.get_objects())

    monkeypatch.setattr("deskfarm.scheduler.runs.PAGE_RESULTS", 2)
    for number in range(20):
        run.add(f"held-{number}", task)
        play(farm, run.name, 1, actions=[])
    groups = run.samples()
    for _ in range(20):
        next(groups)
    assert 0 < held() <= 4  # The last page, here and in the scheduler.


def test_a_discarded_group_keeps_its_results_and_says_where_its_steps_went(farm, run, task):
    run.add("g", task)
    play(farm, run.name, 1)
    run.discard("g")
    run.discard("g")
    group = next(run.samples())
    assert (group.rewards, run.attempts("g.0")) == ([1.1], [])
    with pytest.raises(NotFound, match=r"g\.0 were discarded"):
        group.samples()


def test_only_its_owner_may_retry_or_discard_and_only_what_is_there(farm, run, task):
    run.add("g", task)
    theirs = farm.client("alice").run(run.name)
    for call, name in ((theirs.retry, "g.0"), (theirs.discard, "g")):
        with pytest.raises(Forbidden):
            call(name)
    for call, name in ((run.retry, "h.0"), (run.discard, "h")):
        with pytest.raises(NotFound, match="no group h"):
            call(name)


def test_a_damaged_trajectory_costs_only_its_own_samples(farm, run, task, caplog):
    run.add("g", task, 2)
    damaged, _ = play(farm, run.name, 1), play(farm, run.name, 0)
    key = pack_key(AttemptId(run.name, damaged.id, damaged.attempt))
    farm.store.put(key, farm.store.get(key)[:-1])
    group = next(run.samples())
    assert ([sample.episode for sample in group.samples()], len(group.results)) == (["g.1"], 2)
    assert f"The steps of g.0 are left out: {key} is damaged" in caplog.text
