"""Leased desktops on the installed farm. with_images.py has `DesktopEnv` with its graders."""

import asyncio
import re
import sys

import pytest

import deskfarm
from deskfarm.agents.actions import bash, gui, terminate
from tests.cluster.helm import kubectl, output
from tests.cluster.user import command_for, variables_for
from tests.support.desktops import eventually, pixels
from tests.support.farm import write_task
from tests.support.manual import guide

SMALL = {"width": 800, "height": 600}

BLANK_DESKTOP = """
from desktop_env.desktop_env import DesktopEnv

env = DesktopEnv(screen_size=(800, 600), require_terminal=True)
assert env.reset()["accessibility_tree"].startswith("<desktop-frame")
env.step("pyautogui.hotkey('ctrl', 'alt', 't')", 0)
seen, *_ = env.step("pyautogui.write('echo $((6 * 7)) | tee note\\\\n')", 0.1)
print(seen["terminal"], env.controller.get_file("/home/user/note"))
env.close()
"""


@pytest.fixture
def spec(run_name, tmp_path):
    return {"name": run_name, "tasks": {"path": write_task(tmp_path / "a")}, "desktop": SMALL}


def test_the_guides_loop_runs_as_it_is_printed(release, client, tmp_path, run_name):
    section = guide("python").partition("## Write your own loop")[2]
    program = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1].replace("mine", run_name)
    variables = [f"{name}={value}" for name, value in variables_for(release, tmp_path).items()]

    assert output("env", *variables, sys.executable, "-c", program).splitlines()[-1] == "0.0"

    [episode] = client.run(run_name).episodes(wait=False)
    assert (episode.status, episode.attempts) == ("scored", 1)
    assert pixels(client.blob(episode.steps[1].screenshot)).size == (1920, 1080)


def test_a_lease_outlives_a_scheduler_and_says_when_its_pod_is_gone(release, client, spec):
    with client.lease(spec) as desktop:
        desktop.reset()
        desktop.step(bash("echo one > list"))
        [scheduler] = release.pods("scheduler")
        release.kubectl("delete", "pod", scheduler["metadata"]["name"], "--wait=false")
        eventually(lambda: scheduler["metadata"]["name"] not in str(release.pods("scheduler")), 180)
        desktop.step([bash("echo two >> list"), gui("pyautogui.moveTo(7, 9)")])
        assert desktop.download("/home/user/list") == b"one\ntwo\n"
        assert desktop.accessibility_tree().startswith("<desktop-frame")

        pods = release.desktops()  # A warm one among them may go by itself.
        kubectl("delete", "pod", *pods, "--ignore-not-found", namespace=release.desktop_namespace)
        with pytest.raises(deskfarm.EpisodeLost):
            desktop.step(bash("touch done"))

        desktop.reset()
        assert desktop.download("/home/user/list") is None
        assert desktop.step([bash("touch done"), terminate("success")])[1:3] == (1, True)
    results = desktop.run.results(wait=False)
    assert [(each.status, each.score) for each in results] == [("failed", None), ("scored", 1)]


def test_async_leases_beyond_the_slots_take_turns_on_a_saved_state(release, spec):
    async def finish(farm, state, command):
        async with farm.lease(spec) as desktop:
            await desktop.restore(state)
            await desktop.step(bash(command))
            return await desktop.evaluate()

    async def search():
        async with deskfarm.connect_async(release.url(), release.secret("token")) as farm:
            async with farm.lease(spec) as trunk:
                await trunk.reset()
                await trunk.step(bash("hostname | tee draft"))
                state = await trunk.save()
            commands = ("mv draft done", "true", "cp draft done")
            return await asyncio.gather(*(finish(farm, state, each) for each in commands))

    assert asyncio.run(search()) == [1, 0, 1]
    release.await_no_desktops()


def test_a_script_that_could_only_record_zeros_is_not_started(release, tmp_path):
    (script := tmp_path / "script.py").write_text("print('started')")
    command = command_for(release, tmp_path)
    for refused in (
        command("osworld", script, status=2),
        command("mcp", "desktop.image=osworld", status=2),
    ):
        assert refused.stdout == "" and "added to desktops.pod.images" in refused.stderr


def test_an_osworld_script_drives_a_pod(release, client, run_name, tmp_path):
    (script := tmp_path / "script.py").write_text(BLANK_DESKTOP)
    done = command_for(release, tmp_path)(
        "osworld", f"name={run_name}", "desktop.image=base", script
    )
    assert "\n42\n" in done.stdout and "b'42\\n'" in done.stdout
    assert [result.status for result in client.run(run_name).results(wait=False)] == ["cancelled"]
