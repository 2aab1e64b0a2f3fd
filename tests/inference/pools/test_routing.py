from collections import Counter

from deskfarm.inference.pools.routing import SHUN_SECONDS, Router


def test_episodes_are_spread_evenly():
    seating = Router()
    assert Counter(seating.take("abc") for _ in range(30)) == dict.fromkeys("abc", 10)


def test_a_new_replica_and_a_freed_seat_are_filled_first():
    seating = Router()
    seating.take("a"), seating.take("a")
    assert [seating.take("ab"), seating.take("ab")] == ["b", "b"]
    seating.leave("a")
    assert seating.take("ab") == "a"


def test_a_replica_that_failed_is_shunned_for_a_while():
    now = 0
    seating = Router(lambda: now)
    seating.leave(seating.take("a"), failed=True)
    assert {seating.take("ab") for _ in range(5)} == {"b"}
    now += SHUN_SECONDS
    assert seating.take("ab") == "a"


def test_when_all_have_failed_they_are_tried_in_turn():
    seating, tried = Router(iter(range(100)).__next__), []
    for _ in range(6):
        tried.append(seating.take("abc"))
        seating.leave(tried[-1], failed=True)
    assert sorted(tried[:3]) == ["a", "b", "c"] and tried[3:] == tried[:3]
