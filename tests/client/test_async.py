"""Leases under asyncio, on a real scheduler and worker with stand-in desktops."""

import asyncio
import gc
import socket
import threading
from collections import Counter
from functools import partial

import anyio
import pytest

import deskfarm
from benchmarks.stand_in import StandIn
from deskfarm import BadInput, EpisodeLost
from deskfarm.agents.actions import bash
from deskfarm.client import async_transport
from deskfarm.client.connection import Connection
from deskfarm.core.errors import Unreachable
from tests.support.desktops import eventually, pixels
from tests.support.farm import TOKENS, running_farm, write_task
from tests.support.stand_ins import stand_in_worker

REWARD = """\
try:
    print("REWARD:", int(open("/home/user/notes").read() == "right\\n"))
except FileNotFoundError:
    print("REWARD: 0")
"""
SOLVE, SPOIL, HANG = bash("echo right >> ~/notes"), bash("echo wrong >> ~/notes"), bash("hang")


class Counted(StandIn):
    """It counts the desktops that exist, and its command `hang` lasts until it is destroyed."""

    alive = set()  # noqa: RUF012
    most = 0

    def __init__(self, spec):
        super().__init__(spec)
        self.destroyed, self.hangs = threading.Event(), False
        Counted.alive.add(self)
        Counted.most = max(Counted.most, len(Counted.alive))

    def run(self, action, **options):
        if action.command.strip() == HANG.command.strip():
            self.hangs = True
            self.destroyed.wait(200)
        return super().run(action, **options)

    def close(self):
        super().close()
        Counted.alive.discard(self)
        self.destroyed.set()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm"), concurrency=8) as farm:
        task = write_task(tmp_path_factory.mktemp("tasks") / "note", reward=REWARD, solution=None)
        farm.spec = {"tasks": {"path": task}}
        with stand_in_worker(farm, slots=8, desktop=Counted):
            yield farm


@pytest.fixture
def play(shared):
    """Runs `scenario(farm)` on a new loop, and checks that it leaves no desktop."""

    async def connected(scenario):
        async with deskfarm.connect_async(shared.url, TOKENS["alice"]) as farm:
            return await scenario(farm)

    Counted.most = 0
    yield lambda scenario: asyncio.run(connected(scenario))
    eventually(lambda: not Counted.alive)


async def until(condition):
    return await asyncio.to_thread(eventually, condition)


async def episode(farm, spec, action=SOLVE):
    async with farm.lease(spec) as desktop:
        await desktop.reset()
        await desktop.step(action)
        return await desktop.evaluate(), desktop.run.name


def statuses(shared, run):
    return Counter(result.status for result in shared.client().run(run).results())


def test_an_episode_is_played_and_recorded(play, shared):
    async def scenario(farm):
        [task] = await farm.load_tasks(shared.spec["tasks"])
        async with farm.lease({"name": "one", "desktop": {"width": 800}}) as desktop:
            first, info = await desktop.reset(task)
            assert (first.size, first.platform, info["step"]) == ((800, 1080), "linux", 0)
            view, *rest, info = await desktop.step(SOLVE, text="Solve it.")
            assert (rest, info["step"]) == ([0, False, False], 1)
            assert (await desktop.observe()).screenshot == view.screenshot != first.screenshot
            return await desktop.evaluate(), view.screenshot

    score, screenshot = play(scenario)
    [recorded] = shared.client().run("one").episodes()
    assert (score, recorded.score, recorded.steps[0].text) == (1, 1, "Solve it.")
    assert pixels(shared.client().blob(recorded.steps[0].screenshot)) == pixels(screenshot)


def test_more_leases_than_concurrency_and_sockets_take_turns_in_one_run(play, shared):
    actions = [SOLVE, SPOIL] * async_transport.SOCKETS
    spec = shared.spec | {"concurrency": 3}

    async def scenario(farm):
        return await asyncio.gather(*(episode(farm, spec, action) for action in actions))

    scores, runs = zip(*play(scenario), strict=True)
    assert list(scores) == [action == SOLVE for action in actions]
    assert statuses(shared, *set(runs)) == {"scored": len(actions)}
    assert Counted.most == 3


def test_steps_beyond_the_long_polls_are_polled_together(play, shared, monkeypatch):
    monkeypatch.setattr(async_transport, "_LONG_POLLS", 0)

    async def scenario(farm):
        return await asyncio.gather(*(episode(farm, shared.spec, a) for a in (SOLVE, SPOIL, SOLVE)))

    assert [score for score, _ in play(scenario)] == [1, 0, 1]


def test_a_batch_larger_than_concurrency_is_told_why_it_waits(play, shared, monkeypatch, caplog):
    monkeypatch.setattr(async_transport, "_STALL_SECONDS", 0)

    async def scenario(farm):
        first, second = (farm.lease(shared.spec | {"concurrency": 1}) for _ in range(2))
        await first.reset()
        waiting = asyncio.create_task(second.reset())
        await until(lambda: "resets a whole batch before it steps" in caplog.text)
        await first.evaluate()
        await waiting

    play(scenario)


def test_a_later_lease_may_raise_the_concurrency(play, shared):
    async def scenario(farm):
        spec = shared.spec | {"name": "raised"}
        first, second = (farm.lease(spec | {"concurrency": most}) for most in (1, 2))
        await first.reset()
        await second.reset(timeout=60)
        return len(Counted.alive)

    assert play(scenario) == 2


@pytest.mark.parametrize("during", ["thought", "step"])
def test_cancelling_a_task_frees_its_desktop_for_the_next(play, shared, during):
    spec = shared.spec | {"name": f"cancelled-{during}", "concurrency": 1}

    async def scenario(farm):
        has_desktop = asyncio.Event()

        async def hold():
            async with farm.lease(spec) as desktop:
                await desktop.reset()
                has_desktop.set()
                await (desktop.step(HANG) if during == "step" else asyncio.Future())

        holder = asyncio.create_task(hold())
        await has_desktop.wait()
        await until(lambda: during == "thought" or any(each.hangs for each in set(Counted.alive)))
        holder.cancel()
        await asyncio.wait([holder])
        assert holder.cancelled()
        assert not Counted.alive
        return await episode(farm, spec)

    _, run = play(scenario)
    cancelled, scored = shared.client().run(run).results()
    assert (cancelled.status, cancelled.score, scored.score) == ("cancelled", None, 1)
    assert "gave the desktop back" in cancelled.error


@pytest.mark.parametrize("times", [1, 5])
def test_a_reset_that_is_cancelled_while_its_request_travels_gets_no_desktop(
    play, shared, monkeypatch, times
):
    name = f"early-{times}"
    is_sending, may_send, send = threading.Event(), threading.Event(), Connection.send

    def slowly(self, method, path, **request):
        if path == "/desktops":
            is_sending.set()
            may_send.wait(60)
        return send(self, method, path, **request)

    monkeypatch.setattr(Connection, "send", slowly)

    async def scenario(farm):
        desktop = farm.lease(shared.spec | {"name": name}, patience=3600)
        resetting = asyncio.create_task(desktop.reset())
        await until(is_sending.is_set)
        for _ in range(times):
            resetting.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([resetting])
        may_send.set()
        await until(lambda: name in [run.name for run in farm.sync.runs()])
        assert await asyncio.to_thread(statuses, shared, name) == {"cancelled": 1}

    play(scenario)


def test_a_cancel_scope_of_anyio_lets_a_lease_and_its_farm_close(shared):
    async def scenario():
        with anyio.CancelScope() as scope:
            async with deskfarm.connect_async(shared.url, TOKENS["alice"]) as farm:
                left, closed = (farm.lease(shared.spec, patience=3600) for _ in range(2))
                await left.reset()
                async with closed:
                    await closed.reset()
                    scope.cancel()
                assert len(Counted.alive) == 1

    anyio.run(scenario)
    assert not Counted.alive


def test_two_resets_at_once_on_one_lease_leave_no_desktop(play, shared):
    async def scenario(farm):
        desktop = farm.lease(shared.spec | {"name": "twice"}, patience=3600)
        [task] = await farm.load_tasks(shared.spec["tasks"])
        resets = desktop.reset(task), desktop.reset(task)
        first, _ = await asyncio.gather(*resets, return_exceptions=True)
        assert "it was closed" in str(first)

    play(scenario)
    assert set(statuses(shared, "twice")) == {"cancelled"}


def test_neither_cancelling_nor_closing_waits_out_an_outage(shared, monkeypatch):
    for module in ("async_transport", "farm"):
        monkeypatch.setattr(f"deskfarm.client.{module}.RELEASE_SECONDS", 0)
    monkeypatch.setattr("deskfarm.client.connection.RETRY_SECONDS", 3600)
    spec, blocking = shared.spec | {"name": "outage"}, shared.client("alice")

    async def scenario():
        farm = deskfarm.connect_async(shared.url, TOKENS["alice"])
        async with farm, farm.lease(spec) as desktop:
            await desktop.reset()
            shared.stop_scheduler()

    held = blocking.lease(spec)
    held.reset()
    try:
        asyncio.run(scenario())
        blocking.close()
    finally:
        shared.start_scheduler()
    with pytest.raises(BadInput, match="has been closed"):
        held.run.info()
    shared.client().run("outage").cancel()
    eventually(lambda: not Counted.alive)


def test_an_error_that_closes_the_farm_ends_the_other_leases_too(shared):
    spec = shared.spec | {"name": "closed", "concurrency": 2}

    async def scenario():
        async with deskfarm.connect_async(shared.url, TOKENS["alice"]) as farm:
            desktops = [farm.lease(spec, patience=3600) for _ in range(40)]
            resets = [asyncio.create_task(desktop.reset()) for desktop in desktops]
            await asyncio.wait(resets, return_when=asyncio.FIRST_COMPLETED)
        with pytest.raises(BadInput, match="has been closed"):
            await farm.lease(spec).reset()
        return await asyncio.gather(*resets, return_exceptions=True)

    outcomes = asyncio.run(scenario())
    assert {type(each) for each in outcomes} <= {tuple, EpisodeLost, BadInput}
    assert set(statuses(shared, "closed")) == {"cancelled"}
    eventually(lambda: not Counted.alive)


def test_a_blocked_loop_keeps_its_desktop(play, shared):
    async def scenario(farm):
        async with farm.lease(shared.spec, patience=10) as desktop:
            await desktop.reset()
            inbox = f"df:inbox:{desktop.run.name}/{desktop.episode}"
            before = shared.redis.client.hget(inbox, "heard")
            eventually(lambda: shared.redis.client.hget(inbox, "heard") != before)

    play(scenario)


@pytest.mark.parametrize("by", ["heartbeat", "closing"])
def test_a_desktop_that_is_dropped_without_closing_is_given_back(shared, by):
    client, name = shared.client(), f"dropped-{by}"
    client.lease(shared.spec | {"name": name}, patience=10 if by == "heartbeat" else 3600).reset()
    gc.collect()
    if by == "closing":
        client.close()
    [result] = shared.client().run(name).results()
    assert "gave the desktop back" in result.error


def test_a_heartbeat_neither_keeps_nor_shows_another_users_desktop(shared):
    with shared.client("alice").lease(shared.spec, patience=3600) as desktop:
        desktop.reset()
        inbox = f"df:inbox:{desktop.run.name}/{desktop.episode}"
        ids = [{"run": desktop.run.name, "episode": desktop.episode}]

        def beat(user):
            before = shared.redis.client.hget(inbox, "heard")
            connection = shared.client(user).connection
            [state] = connection.call(list[dict], "POST", "/desktops/heartbeat", json=ids)
            return state["phase"], shared.redis.client.hget(inbox, "heard") != before

        assert [beat("bobby"), beat("alice")] == [("ended", False), ("ready", True)]


def test_slips_count_as_in_a_run(play, shared):
    async def scenario(farm):
        async with farm.lease(shared.spec | {"agent": {"max_slips": 2}}) as desktop:
            await desktop.reset()
            with pytest.raises(BadInput, match="at least one action, or else a slip"):
                await desktop.step([])
            view, *_ = await desktop.step([], text="Hm.", slip="there is no call")
            assert view.slip == "Nothing was run: there is no call. Try again."
            view, *_ = await desktop.step(SOLVE, slip="A call was skipped.")
            assert (view.slip, view.results[0].exit_code) == ("A call was skipped.", 0)
            for _ in range(2):
                _, reward, terminated, _, info = await desktop.step([], slip="there is no call")
            return reward, terminated, info["result"], desktop.run.name

    reward, terminated, result, run = play(scenario)
    assert (reward, terminated, result.stop_reason, result.slips) == (1, True, "unparseable", 4)
    assert shared.client().run(run).episode(result.id).steps[0].text == "Hm."


def test_a_full_context_ends_the_episode_as_in_a_run(shared):
    with shared.client().lease(shared.spec) as desktop:
        desktop.reset()
        desktop.step(SOLVE)
        with pytest.raises(BadInput, match="context_full can have no actions"):
            desktop.step(SPOIL, context_full="9,000 tokens")
        _, reward, terminated, _, info = desktop.step([], context_full="9,000 tokens")
    result = info["result"]
    assert (reward, terminated, result.step_count) == (1, True, 1)
    assert (result.stop_reason, result.stop_detail) == ("context_full", "9,000 tokens")


def test_mistakes_are_named(shared):
    async def reset(farm):
        await farm.lease(shared.spec).reset()

    async def nowhere(port):
        async with deskfarm.connect_async(f"http://127.0.0.1:{port}", "token") as farm:
            await reset(farm)

    with socket.socket() as closed, pytest.raises(Unreachable, match="cannot be reached"):
        closed.bind(("127.0.0.1", 0))
        asyncio.run(nowhere(closed.getsockname()[1]))
    farm = deskfarm.connect_async(shared.url, TOKENS["alice"])
    asyncio.run(farm.load_tasks(shared.spec["tasks"]))
    with pytest.raises(BadInput, match="belongs to another event loop"):
        asyncio.run(reset(farm))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda lease: lease(patience=None), "patience=None: give 1 to"),
        (lambda lease: lease(patience=0), "patience=0: give 1 to"),
        (lambda lease: lease(plan=["note"]), "a plan is a list of tasks"),
        (lambda lease: lease(plan=[lease().tasks["note"]] * 2).reset(), "the task note 2 times"),
        (lambda lease: lease().reset({"id": "note"}), "there is no task {'id'"),
    ],
)
def test_a_wrong_argument_is_named(shared, mistake, cause):
    with pytest.raises(BadInput, match=cause):
        mistake(partial(shared.client().lease, shared.spec))


def test_an_empty_path_is_refused(shared):
    with shared.client().lease(shared.spec) as desktop:
        desktop.reset()
        with pytest.raises(BadInput, match="path cannot be empty"):
            desktop.download("")


def test_the_blocking_client_works_inside_a_running_loop(shared):
    async def as_in_a_notebook():
        with shared.client().lease(shared.spec) as desktop:
            desktop.reset()
            desktop.step(SOLVE)
            return desktop.evaluate()

    assert asyncio.run(as_in_a_notebook()) == 1
