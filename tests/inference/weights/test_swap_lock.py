import asyncio

from hypothesis import given
from hypothesis import strategies as st

from deskfarm.inference.weights.swap_lock import SwapLock


async def let_others_run(rounds=5):
    for _ in range(rounds):
        await asyncio.sleep(0)


CALL = st.tuples(st.sampled_from("abc"), st.integers(0, 6), st.integers(0, 6), st.booleans())


@given(st.lists(CALL, max_size=12))
def test_calls_for_different_weights_never_overlap_and_none_is_left_waiting(calls):
    turns, inside, overlaps = SwapLock(), [], []

    async def call(weights, length):
        async with turns.hold(weights):
            overlaps.extend(other for other in inside if other != weights)
            inside.append(weights)
            try:
                await let_others_run(length)
            finally:
                inside.remove(weights)

    async def main():
        tasks = []
        for weights, pause, length, is_cancelled in calls:
            tasks.append(asyncio.create_task(call(weights, length)))
            await let_others_run(pause)
            if is_cancelled:
                tasks[-1].cancel()
        await let_others_run(200)
        assert all(task.done() for task in tasks)

    asyncio.run(main())
    assert overlaps == []


def test_calls_for_the_same_weights_go_together_but_cannot_keep_others_out():
    turns, entered, ends = SwapLock(), [], {}

    async def call(name):
        async with turns.hold(name[0]):
            entered.append(name)
            await ends[name].wait()

    async def main():
        async with asyncio.TaskGroup() as group:
            for name in ("a1", "a2", "b1", "a3", "b2"):
                ends[name] = asyncio.Event()
                group.create_task(call(name))
            for expected in (["a1", "a2"], ["b1", "b2"], ["a3"]):
                await let_others_run()
                assert entered == expected
                entered.clear()
                for name in expected:
                    ends[name].set()

    asyncio.run(main())
