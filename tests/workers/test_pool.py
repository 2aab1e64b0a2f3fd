import threading
from contextlib import closing

import pytest

from deskfarm import desktops
from deskfarm.core.errors import Revoked, SetupFailed
from deskfarm.core.spec import DesktopSpec
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers.pool import Purpose, WarmPool
from deskfarm.workers.set_up import SetUp
from tests.support.desktops import eventually, is_gone, output_of

pytestmark = pytest.mark.desktop

SMALL = DesktopSpec(width=640, height=480)
NEXT = Purpose("run/task.1", "the task")


@pytest.fixture
def started():
    return []


@pytest.fixture
def pool(settings, started):
    def start(spec, cancel_token):
        started.append(desktops.start(spec, settings, cancel_token))
        return started[-1]

    with closing(WarmPool(start, size=1)) as pool:
        yield pool


def test_the_next_desktop_is_ready_beforehand_and_has_served_nobody(pool, started):
    with pool.take(SMALL, CancelToken()) as first:
        output_of(first, "touch ~/trace")
        eventually(lambda: len(started) == 2)
    with pool.take(SMALL, CancelToken()) as second:
        assert second is started[1]
        assert second.download("/home/user/trace") is None
    pool.close()
    assert all(map(is_gone, started))


def test_a_spare_that_died_while_it_waited_is_not_handed_out(pool, started):
    with pool.take(SMALL, CancelToken()):
        eventually(lambda: len(started) == 2)
    started[1].close()
    with pool.take(SMALL, CancelToken()) as desktop:
        assert output_of(desktop, "echo alive") == "alive\n"


def test_an_exception_in_the_attempt_leaks_no_desktop(pool, started):
    with pytest.raises(ZeroDivisionError), pool.take(SMALL, CancelToken()):
        raise ZeroDivisionError
    eventually(lambda: len(started) == 2)
    pool.trim(idle_seconds=0)
    eventually(lambda: all(map(is_gone, started)))


def prepare(pool, purpose=NEXT):
    """Returns once the task is set up."""
    is_done = threading.Event()

    def set_up(desktop, cancel_token):
        desktop.upload("/home/user/document", b"text")
        done = SetUp("the log", desktop.observe(), None)
        is_done.set()
        return done

    pool.prepare(SMALL, purpose, set_up)
    assert is_done.wait(60)


def is_handed_out(pool, purpose=NEXT):
    with pool.take_prepared(SMALL, purpose, CancelToken()) as prepared:
        return prepared is not None


def test_a_prepared_desktop_serves_only_its_own_episode_and_only_once(pool, started):
    prepare(pool)
    pool.prepare(SMALL, Purpose("run/task.2", "the task"), pytest.fail)  # The pool is full.
    with pool.take(SMALL, CancelToken()) as blank:
        assert blank.download("/home/user/document") is None
    assert len(started) == 2
    assert not is_handed_out(pool, Purpose("run/task.2", "the task"))
    assert not is_handed_out(pool, Purpose(NEXT.ticket, "another task under the same name"))
    with pool.take_prepared(SMALL, NEXT, CancelToken()) as (desktop, set_up):
        assert (desktop.download("/home/user/document"), set_up.log) == (b"text", "the log")
    assert is_gone(desktop)
    assert not is_handed_out(pool)


def test_a_prepared_desktop_that_died_is_not_handed_out_and_the_next_one_is(pool, started):
    prepare(pool)
    started[0].close()
    assert not is_handed_out(pool)
    prepare(pool)
    assert is_handed_out(pool)


def test_a_task_whose_screen_changes_as_it_waits_is_prepared_no_more(pool, started):
    prepare(pool)
    output_of(started[0], "xdotool mousemove 7 7")
    assert not is_handed_out(pool)
    eventually(lambda: is_gone(started[0]))
    pool.prepare(SMALL, NEXT, pytest.fail)
    assert len(pool) == 0


def test_a_set_up_that_failed_early_is_left_for_the_attempt_to_meet(pool, started):
    def set_up(desktop, cancel_token):
        raise SetupFailed("no such file")

    pool.prepare(SMALL, NEXT, set_up)
    assert not is_handed_out(pool)
    eventually(lambda: is_gone(started[0]))


@pytest.mark.parametrize("is_claimed", [False, True])
def test_cancelling_an_episode_ends_its_set_up(pool, started, is_claimed):
    has_begun, cancel_token = threading.Event(), CancelToken()

    def set_up(desktop, cancel_token):
        has_begun.set()
        desktop.execute(["sleep", "600"], timeout=600)

    pool.prepare(SMALL, NEXT, set_up)
    assert has_begun.wait(60)
    if is_claimed:
        cancel_token.revoke()
        with pytest.raises(Revoked), pool.take_prepared(SMALL, NEXT, cancel_token):
            pass
    else:
        pool.withdraw(NEXT.ticket)
    eventually(lambda: is_gone(started[0]))
