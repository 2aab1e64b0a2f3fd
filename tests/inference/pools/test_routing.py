from collections import Counter

from deskfarm.inference.pools.routing import COOLDOWN_SECONDS, Router


def test_episodes_are_spread_evenly():
    router = Router()
    assert Counter(router.assign("abc") for _ in range(30)) == dict.fromkeys("abc", 10)


def test_a_new_replica_and_a_freed_place_are_filled_first():
    router = Router()
    router.assign("a"), router.assign("a")
    assert [router.assign("ab"), router.assign("ab")] == ["b", "b"]
    router.release("a")
    assert router.assign("ab") == "a"


def test_a_replica_that_failed_is_avoided_for_a_while():
    now = 0
    router = Router(lambda: now)
    router.release(router.assign("a"), failed=True)
    assert {router.assign("ab") for _ in range(5)} == {"b"}
    now += COOLDOWN_SECONDS
    assert router.assign("ab") == "a"


def test_when_all_have_failed_they_are_tried_in_turn():
    router, tried = Router(iter(range(100)).__next__), []
    for _ in range(6):
        tried.append(router.assign("abc"))
        router.release(tried[-1], failed=True)
    assert sorted(tried[:3]) == ["a", "b", "c"] and tried[3:] == tried[:3]
