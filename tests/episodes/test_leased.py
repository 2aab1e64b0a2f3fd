"""A desktop that a client's own loop drives."""

import subprocess
import sys
from contextlib import suppress
from functools import partial
from xml.etree import ElementTree

import httpx
import psutil
import pytest

from deskfarm import BadInput, EpisodeLost
from deskfarm.agents.actions import bash, gui, terminate
from deskfarm.protocol.leased_desktops import StepRequest
from tests.support.desktops import eventually, is_alive, pixels
from tests.support.farm import TOKENS, write_task

SMALL = {"width": 800, "height": 600}
SOLVE = bash("touch ~/done")
VANISHING = """
import sys, deskfarm
from deskfarm.agents.actions import bash
spec = {"name": "vanished", "tasks": {"path": sys.argv[3]}}
desktop = deskfarm.connect(*sys.argv[1:3]).lease(spec, patience=3600)
desktop.reset()
desktop.step(bash("touch ~/done; setsid -f sleep 987654"))
print(desktop.episode, flush=True)
input()
"""


@pytest.fixture
def lease(working, tmp_path):
    task = write_task(tmp_path / "job")
    with working.client("alice") as farm:
        yield lambda **spec: farm.lease({"tasks": {"path": task}, "desktop": SMALL} | spec)


def processes(worker):
    return psutil.Process(worker.pid).children(recursive=True)


def test_a_loop_plays_an_episode_that_is_recorded_like_any_other(lease):
    desktop = lease()
    first, info = desktop.reset()
    assert first.instruction == "Make a file named done in your home folder."
    assert pixels(first.screenshot).size == (800, 600)

    moved = gui("pyautogui.moveTo(123, 45); print(tuple(pyautogui.position()))")
    view, *rest, _ = desktop.step([moved, SOLVE], text="Point, and solve it.")
    assert [result.output for result in view.results] == ["(123, 45)\n", ""]
    assert rest == [0, False, False]
    assert pixels(desktop.observe().screenshot).size == (800, 600)
    assert desktop.evaluate() == desktop.evaluate() == 1
    with pytest.raises(BadInput, match="has ended: call reset"):
        desktop.step(SOLVE)

    [episode] = desktop.run.episodes()
    assert (episode.id, episode.task_id, episode.score) == (info["episode"], "job", 1)
    assert [[a.kind for a in step.actions] for step in episode.steps] == [
        ["gui", "cli"],
        ["control"],
    ]
    assert episode.steps[0].text == "Point, and solve it."
    assert pixels(desktop.run.blob(episode.first_screenshot)) == pixels(first.screenshot)
    assert pixels(desktop.run.blob(episode.steps[0].screenshot)) == pixels(view.screenshot)


def test_leases_of_one_name_share_a_run_whose_settings_bind_them(lease):
    spec = {"name": "shared", "agent": {"mode": "gui", "max_steps": 1}}
    given_back, limited = lease(**spec), lease(**spec)
    given_back.reset()
    given_back.close()
    [cancelled] = given_back.run.results()
    assert (cancelled.status, cancelled.score) == ("cancelled", None)

    limited.reset("job")
    disguised = SOLVE.model_copy(update={"kind": "gui"})
    view, reward, terminated, truncated, info = limited.step(disguised)
    assert "only the mouse and the keyboard" in view.results[0].refusal
    assert (reward, terminated, truncated, info["step"]) == (0, False, True, 1)
    assert list(limited.run.results()) == [cancelled, info["result"]]
    with pytest.raises(BadInput, match=r"another experiment: agent\.mode"):
        lease(name="shared").reset()


def test_a_step_runs_once_and_only_for_its_owner(lease, working):
    desktop = lease()
    desktop.reset()
    heard = partial(working.redis.client.hget, f"df:inbox:{desktop.run.name}/{desktop.episode}")
    before = heard("heard")
    eventually(lambda: heard("heard") != before)  # It keeps its lease without being called.
    url = f"{working.url}/v1/desktops/{desktop.run.name}/{desktop.episode}"

    def request(method, path="", user="alice", move=None):
        headers = {"Authorization": f"Bearer {TOKENS[user]}"}
        body = move and move.model_dump(mode="json")
        return httpx.request(
            method, url + path, headers=headers, json=body, timeout=60, trust_env=False
        )

    count = bash("echo x >> ~/tally; wc -l < ~/tally")
    first = StepRequest(step=1, actions=[count])
    for other in ("bobby", "admin"):
        assert request("POST", "/steps", other, first).status_code == 403
        for view in ("/screen", "/accessibility", "/terminal", "/file?path=/etc/passwd"):
            assert request("GET", view, other).status_code == 403
        assert request("DELETE", "", other).status_code == 403

    assert all(request("POST", "/steps", move=first).is_success for _ in range(3))
    for rival in (StepRequest(step=1, actions=[count]), StepRequest(step=3, actions=[count])):
        assert "was not run" in request("POST", "/steps", move=rival).json()["detail"]
    assert desktop.observe().results[0].output == "1\n"
    assert request("POST", "/steps", move=first).is_success
    assert desktop.step(count)[0].results[0].output == "2\n"
    assert request("POST", "/steps", move=first).status_code == 400

    with pytest.raises(BadInput, match="no action 'python'"):
        desktop.step(count.model_copy(update={"name": "python"}))
    view, _, terminated, _, info = desktop.step([count, terminate("failure")])
    assert (view.results[0].output, terminated) == ("3\n", True)
    assert info["result"].stop_reason == "gave_up"


def test_a_lost_desktop_is_an_error_and_is_neither_scored_nor_replaced(lease, working):
    desktop = lease()
    desktop.reset()
    desktop.step(SOLVE)
    for process in processes(working.worker):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for call in (lambda: desktop.step(SOLVE), desktop.evaluate):
        with pytest.raises(EpisodeLost, match="has no score: desktop: "):
            call()
    [episode] = desktop.run.episodes()
    assert (episode.status, episode.score, episode.attempts) == ("failed", None, 1)
    assert episode.steps[0].actions[0].exit_code == 0


def test_the_desktop_of_a_client_that_vanishes_is_reclaimed(working, tmp_path):
    arguments = [working.url, TOKENS["alice"], write_task(tmp_path / "job")]
    command, pipe = [sys.executable, "-c", VANISHING, *arguments], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as client:
        episode = client.stdout.readline().strip()
        client.kill()

    def sleepers():
        found = psutil.process_iter(["cmdline"])
        return [p for p in found if p.info["cmdline"] == ["sleep", "987654"] and is_alive(p)]

    eventually(sleepers)
    run = working.client().run("vanished")

    def an_hour_passes():
        working.redis.client.hincrbyfloat(f"df:inbox:vanished/{episode}", "heard", -3600)
        return run.info().progress.finished

    eventually(an_hour_passes)
    [result] = run.results()
    assert (result.status, result.score, result.step_count) == ("cancelled", None, 1)
    assert result.error == "client: nothing was heard from it for 3600 s"
    eventually(lambda: not sleepers())


@pytest.mark.slow
def test_a_lease_outlives_its_scheduler_but_not_its_worker_or_the_ledger(start_farm, tmp_path):
    farm = start_farm()
    doomed = farm.start_worker()
    spec = {"tasks": {"path": write_task(tmp_path / "job")}, "desktop": SMALL}
    desktop = farm.client().lease(spec)
    lost = desktop.reset()[1]["episode"]
    doomed.terminate()
    doomed.wait()
    with pytest.raises(EpisodeLost, match="its desktop was lost"):
        desktop.step(SOLVE)

    farm.start_worker()
    [failure] = desktop.run.results()
    assert (failure.id, failure.score) == (lost, None)
    assert "was lost or stopped" in failure.error
    desktop.reset()
    desktop.step(SOLVE)
    farm.stop_scheduler()
    farm.start_scheduler()
    assert desktop.evaluate() == 1
    solved = desktop.episode

    desktop.reset()
    farm.redis.client.flushall()
    with pytest.raises(EpisodeLost):
        desktop.evaluate()
    results = {result.id: result for result in desktop.run.results()}
    statuses = [results[episode].status for episode in (lost, solved, desktop.episode)]
    assert statuses == ["failed", "scored", "failed"]


def test_a_client_reads_the_desktop_between_steps_which_leaves_no_record(lease):
    with lease() as desktop:
        desktop.reset()
        big = "head -c 33M /dev/zero > ~/big"
        desktop.step(bash(f"printf 'caf\\xc3\\xa9\\xff' > ~/'a b&c'; touch ~/done; {big}"))
        assert desktop.download("~/a b&c") == b"caf\xc3\xa9\xff"
        assert desktop.download("/home/user/done") == b""
        assert [desktop.download(path) for path in ("~/absent", "~")] == [None, None]
        with pytest.raises(BadInput, match=r"/file failed: .*null byte"):
            desktop.download("a\0b")
        with pytest.raises(BadInput, match="big is over 32 MiB"):
            desktop.download("~/big")
        assert ElementTree.fromstring(desktop.accessibility_tree()).tag == "desktop-frame"
        assert desktop.terminal() is None
        assert desktop.evaluate() == 1
        with pytest.raises(BadInput, match="has ended"):
            desktop.download("~/done")
    assert [result.step_count for result in desktop.run.results()] == [2]

    with lease(agent={"mode": "gui"}) as desktop:
        desktop.reset()
        with pytest.raises(BadInput, match="mode=gui lets a client read no files"):
            desktop.download("~/done")
