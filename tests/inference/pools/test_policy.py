from contextlib import ExitStack

import pytest

from deskfarm.core.errors import ContextFull, Outage, PolicyFailed
from deskfarm.core.spec import PolicySpec
from deskfarm.inference import open_policy
from deskfarm.inference.pools import replicas
from tests.support.model import CONTEXT_FULL, MODEL, Fault, Say
from tests.support.policies import HELLO, SleeplessToken, task_with
from tests.support.replica import Replica, pool_of


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def episode(stack, blobs):
    def open_one(pool, **fields):
        spec = PolicySpec(**{"kind": "vllm", "model": MODEL, **fields})
        attempt = {
            "task": task_with(),
            "mode": "hybrid",
            "blobs": blobs,
            "cancel_token": SleeplessToken(),
        }
        return stack.enter_context(open_policy(spec, **attempt, key=None, pools={MODEL: pool}))

    return open_one


def test_episodes_share_the_replicas_and_each_stays_with_its_own(stack, episode):
    pool = pool_of(*(stack.enter_context(Replica([name])) for name in "ab"))
    policies = [episode(pool) for _ in range(4)]
    rounds = [[policy.complete(HELLO).text for policy in policies] for _ in range(3)]
    assert sorted(rounds[0]) == ["a", "a", "b", "b"]
    assert rounds[0] == rounds[1] == rounds[2]


@pytest.mark.parametrize("death", [Fault(0), Fault(500), Fault(503), Say("", "abort")])
def test_an_episode_moves_when_its_replica_dies_and_does_not_move_back(stack, episode, death):
    def script(name):
        return lambda _: death if name in dead else name

    dead = set()
    policy = episode(pool_of(*(stack.enter_context(Replica(script(name))) for name in "ab")))
    first = policy.complete(HELLO).text
    dead.add(first)
    second = policy.complete(HELLO).text
    dead.clear()
    assert policy.complete(HELLO).text == second != first
    replies = [call.text for call in policy.take_calls() if not call.fault]
    assert replies == [first, second, second]


def test_an_episode_waits_for_a_replica_to_appear(stack, episode, monkeypatch):
    replica = stack.enter_context(Replica(["here"]))
    lookups = iter([[], [], [replica.url]])
    monkeypatch.setattr(replicas, "find", lambda _: next(lookups))
    assert episode(pool_of("http://service.invalid/v1")).complete(HELLO).text == "here"


def test_a_pool_with_nothing_alive_is_an_outage(episode, dead_url):
    with pytest.raises(Outage, match="cannot be reached"):
        episode(pool_of(dead_url), patience=0).complete(HELLO)


@pytest.mark.parametrize(
    ("reply", "error", "asked"), [(CONTEXT_FULL, ContextFull, 1), (Fault(500), PolicyFailed, 3)]
)
def test_a_request_that_is_itself_at_fault_does_not_tour_the_pool(
    stack, episode, reply, error, asked
):
    servers = [stack.enter_context(Replica([reply])) for _ in range(5)]
    with pytest.raises(error):
        episode(pool_of(*servers)).complete(HELLO)
    assert sum(bool(server.requests) for server in servers) == asked


@pytest.fixture
def on_a_short_replica(stack, episode, monkeypatch):
    """An episode that starts on the first of these replicas, each a reply and a context."""

    def start(*described):
        servers = [stack.enter_context(Replica([r], context=tokens)) for r, tokens in described]
        lookups = [[servers[0].url]]
        everyone = [server.url for server in servers]
        monkeypatch.setattr(replicas, "find", lambda _: lookups.pop() if lookups else everyone)
        return episode(pool_of(*servers)), servers

    return start


@pytest.mark.parametrize(("overflow", "lost"), [(CONTEXT_FULL, 0), (Say("cut", "length"), 1)])
def test_an_episode_that_fills_its_replica_moves_to_the_longest_and_stays(
    on_a_short_replica, overflow, lost
):
    policy, servers = on_a_short_replica((overflow, 2), ("middling", 500), ("long", 900))
    assert [policy.complete(HELLO).text for _ in range(2)] == ["long", "long"]
    assert [len(server.requests) for server in servers] == [1, 0, 2]
    assert sum(bool(call.fault) for call in policy.take_calls()) == lost


def test_a_prompt_that_no_replica_holds_is_too_long(on_a_short_replica):
    policy, servers = on_a_short_replica((CONTEXT_FULL, 2), *[(CONTEXT_FULL, 900)] * 2)
    with pytest.raises(ContextFull):
        policy.complete(HELLO)
    assert sum(len(server.requests) for server in servers) == 2


def test_a_reply_that_reaches_max_tokens_gets_no_second_try_on_a_longer_replica(on_a_short_replica):
    policy, _ = on_a_short_replica((Say("cut", "length"), 50_000), ("long", 90_000))
    assert policy.complete(HELLO).text == "cut"


def test_the_pools_key_is_sent(stack, episode, monkeypatch):
    monkeypatch.setenv("POOL_KEY", "open-sesame")
    replica = stack.enter_context(Replica(["in"], key="open-sesame"))
    assert episode(pool_of(replica, key_variable="POOL_KEY")).complete(HELLO).text == "in"


def test_a_worker_that_does_not_know_the_pool_yet_spends_no_attempt(episode, dead_url):
    with pytest.raises(Outage, match="no pool that serves new"):
        episode(pool_of(dead_url), model="new")
