"""Which attempt saves a state, and when it is deleted. tests/episodes/ restores real ones."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from deskfarm.core.errors import Revoked
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers import saved_states
from deskfarm.workers.saved_states import Saved, SavedStates
from deskfarm.workers.set_up import SetUp
from tests.support.desktops import eventually


@dataclass
class State:
    size: int
    is_deleted: bool = False

    def close(self):
        self.is_deleted = True


def keep(share, size=1):
    share.keep(Saved(state := State(size), SetUp("", b"", None)))
    return state


def save(states, key, size=1):
    with states.share(key) as share:
        assert share.is_first
        return keep(share, size)


def waiting(threads, share, cancel_token=None):
    cancel_token = cancel_token or CancelToken()
    waiter = threads.submit(share.wait, cancel_token)
    eventually(lambda: cancel_token.waiting)
    return waiter


@pytest.fixture
def states():
    return SavedStates(max_bytes=10)


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as pool:
        yield pool


def test_the_first_attempt_saves_while_the_others_wait(states, threads):
    with states.share("a") as first, states.share("a") as second, states.share("b") as other:
        assert (first.is_first, second.is_first, other.is_first) == (True, False, True)
        waiter = waiting(threads, second)
        state = keep(first)
        assert waiter.result(30).state is state


def test_if_the_first_fails_the_others_go_on_and_a_later_one_saves(states, threads):
    failing = ExitStack()
    failing.enter_context(states.share("a"))
    with states.share("a") as second:
        waiter = waiting(threads, second)
        failing.close()
        assert waiter.result(30) is None
        save(states, "a")


def test_a_wait_ends_when_its_attempt_is_revoked(states, threads):
    with states.share("a"), states.share("a") as second:
        waiter = waiting(threads, second, cancel_token := CancelToken())
        cancel_token.revoke()
        assert isinstance(waiter.exception(30), Revoked)


def test_states_that_nobody_uses_make_room_first_and_then_the_oldest(states):
    with states.share("in use") as share:
        oldest, idle = keep(share, 4), save(states, "idle", 4)
        third = save(states, "third", 4)
        assert [state.is_deleted for state in (oldest, idle, third)] == [False, True, False]
        save(states, "large", 9)
        assert (oldest.is_deleted, third.is_deleted, states.size) == (True, True, 9)


def test_a_state_over_the_bound_displaces_none_and_is_not_saved_again(states):
    small, huge = save(states, "small"), save(states, "huge", 11)
    assert (small.is_deleted, huge.is_deleted) == (False, True)
    with states.share("huge") as share:
        assert (share.is_first, share.wait(CancelToken())) == (False, None)


def test_a_state_is_deleted_when_it_has_been_idle_or_is_old(states, monkeypatch):
    with states.share("in use") as share:
        used, idle = keep(share), save(states, "idle")
        states.trim(idle_seconds=600)
        assert not idle.is_deleted
        states.trim(idle_seconds=0)
        assert (used.is_deleted, idle.is_deleted) == (False, True)
        monkeypatch.setattr(saved_states, "MAX_AGE_SECONDS", 0)
        states.trim(idle_seconds=600)
        assert used.is_deleted
