from contextlib import closing

import pytest

from deskfarm import desktops
from deskfarm.core.errors import DesktopLost
from deskfarm.core.spec import DesktopSpec
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers.pool import WarmPool
from tests.support.desktops import eventually, output_of

pytestmark = pytest.mark.desktop

SMALL = DesktopSpec(width=640, height=480)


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


def is_gone(desktop):
    try:
        desktop.execute(["true"])
    except DesktopLost:
        return True
    return False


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
