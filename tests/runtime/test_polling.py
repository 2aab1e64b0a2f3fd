import pytest

from deskfarm.core.errors import Revoked
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.polling import poll


def test_it_sleeps_only_between_probes_and_gives_the_first_true_value():
    values, slept = iter([None, 0, "ready", "later"]), []
    assert poll(values.__next__, timeout=60, interval=2, sleep=slept.append) == "ready"
    assert slept == [2, 2]


def test_it_probes_once_even_with_no_time():
    assert poll(lambda: "ready", timeout=0, interval=1) == "ready"


def test_a_time_out_cuts_the_interval_short_and_gives_the_false_value():
    assert poll(list, timeout=0.01, interval=3600) == []


def test_a_cancellation_ends_the_wait():
    cancel_token = CancelToken()
    with pytest.raises(Revoked):
        poll(cancel_token.revoke, timeout=3600, interval=3600, sleep=cancel_token.sleep)
