import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.inference.pools.backoff import ceiling
from deskfarm.inference.pools.replicas import ReplicaLoad
from tests.support.replica import pool_of

POOL = pool_of("http://vllm.invalid/v1", queue=8)
QUEUES = st.lists(st.integers(0, 30), min_size=1, max_size=6)


def limit(queues, running, pool=POOL):
    return ceiling(pool, [ReplicaLoad(waiting) for waiting in queues], running)


def test_a_pool_with_no_replica_gets_no_episode_and_says_why():
    assert limit([], running=5).episodes == 0
    assert "no answer from http://vllm.invalid/v1" in limit([], running=5).cause


def test_an_empty_queue_lets_the_episodes_double():
    assert [limit([0, 0], running).episodes for running in (0, 16, 48)] == [16, 48, 112]


def test_a_queue_that_others_keep_full_leaves_an_episode_for_each_replica():
    full = limit([500, 500], running=0)
    assert (full.episodes, full.cause) == (2, "the pool small has a full queue")


def test_a_queue_that_is_unknown_or_turned_off_holds_nothing_back():
    assert limit([None], running=3).episodes is None
    assert limit([99], running=3, pool=pool_of(*POOL.urls, queue=0)).episodes is None


@given(QUEUES, st.integers(0, 2000))
def test_a_pool_that_answers_is_never_left_without_an_episode(queues, running):
    assert limit(queues, running).episodes >= 1


@given(QUEUES, st.integers(0, 2000))
def test_a_longer_queue_never_raises_the_ceiling(queues, running):
    longer = [queues[0] + 1, *queues[1:]]
    assert limit(longer, running).episodes <= limit(queues, running).episodes


def simulate(capacity, setup, slots=1000, work=300, seconds=3000):
    """A replica that serves `capacity` episodes at once. Gives (served, idle) for each second."""
    starting, running, history = [], [], []
    for now in range(seconds):
        running += [work + (now + n) % 100 for n, at in enumerate(starting) if at == now]
        starting = [at for at in starting if at > now]
        running = [left - 1 for left in running[:capacity] if left > 1] + running[capacity:]
        idle = max(0, len(running) - capacity)
        room = min(slots, limit([idle], len(running)).episodes) - len(running) - len(starting)
        starting += [now + setup] * room
        history.append((len(running) - idle, idle))
    return history


@pytest.mark.parametrize("setup", [2, 30])
@pytest.mark.parametrize("capacity", [16, 100])
def test_a_thousand_slots_keep_one_replica_busy_and_few_desktops_idle(capacity, setup):
    served, idle = zip(*simulate(capacity, setup)[500:], strict=True)
    assert sum(served) / len(served) >= 0.95 * capacity
    assert max(idle) <= capacity + 2 * POOL.queue
