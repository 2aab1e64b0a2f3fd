"""Reserving queued episodes, to set them up ahead of need, on a real Redis."""

import pytest

from deskfarm.ledger.reservations import Reservations
from tests.ledger.test_transitions import GROUP, Books

FIRST, SECOND, THIRD = (f"run/{episode}" for episode in GROUP.episode_ids())


@pytest.fixture
def books(redis_process, tmp_path):
    return Books(redis_process.url, tmp_path)


@pytest.fixture
def ours(books):
    return Reservations(books.scripts, "ours", 600)


@pytest.fixture
def theirs(books):
    return Reservations(books.scripts, "theirs", 600)


def tickets(reservations):
    return [reservation.ticket for reservation in reservations]


def test_each_queued_episode_is_reserved_by_one_worker_in_the_queues_order(books, ours, theirs):
    books.claim()
    [next_up] = ours.reserve("run", 1)
    assert (next_up.ticket, next_up.group) == (SECOND, GROUP)
    assert tickets(theirs.reserve("run", 5)) == [THIRD]
    assert ours.reserve("run", 5) == ours.reserve("unknown", 5) == []
    assert books.progress.pending == 2


def test_any_worker_may_claim_a_reserved_episode_which_ends_the_reservation(books, ours):
    assert tickets(ours.reserve("run", 2)) == [FIRST, SECOND]
    lease = books.claim().lease
    assert ours.still_waiting([FIRST, SECOND, THIRD, "gone/a.0"]) == {SECOND}
    books.leases.release(lease)
    assert tickets(ours.reserve("run", 1)) == [FIRST]


def test_nothing_is_reserved_in_a_paused_run(books, ours):
    books.leases.release(books.claim().lease, pause="the model is away")
    assert ours.reserve("run", 1) == []


@pytest.mark.parametrize("offers", [1, 2])
def test_workers_that_get_each_others_episodes_play_their_own(books, ours, theirs, offers):
    theirs.reserve("run", 1)
    [mine] = ours.reserve("run", 1)
    books.runs.offer("run", offers, 600)
    assert ours.exchange(FIRST, [mine.episode], patience=600) == SECOND
    assert books.leases.claim(SECOND).attempts == 1
    assert books.leases.claim(FIRST) is None
    assert (books.progress.running, books.progress.pending) == (1, 2)
    assert theirs.still_waiting([FIRST]) == {FIRST}
    assert books.runs.offer("run", 5, 600) == [FIRST, THIRD]


def test_an_episode_is_passed_over_only_while_another_worker_may_have_it_ready(books, ours, theirs):
    [first] = books.runs.offer("run", 1, 600)
    theirs.reserve("run", 1)
    [mine] = ours.reserve("run", 1)
    assert ours.exchange(first, [mine.episode], patience=600) == first
    [second] = books.runs.offer("run", 1, 600)
    assert ours.exchange(second, [mine.episode], patience=0) == second
