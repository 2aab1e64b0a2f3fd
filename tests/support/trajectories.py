"""Trajectories and OSWorld's result folders, made without running anything."""

import io
import json

import PIL.Image

from deskfarm.actions.classifier import kind_of
from deskfarm.actions.reply_protocol import gui_command
from deskfarm.core.actions import ActionRecord
from deskfarm.core.spec import DesktopSpec
from deskfarm.core.task import Task
from deskfarm.training.dataset.trajectory import Trajectory, TrajectoryStep, kind_of_steps

STOP = TrajectoryStep(
    "Stop.", [ActionRecord(name="terminate", kind="control", command="success")], None
)


def task(id="a", instruction="Do it.", **fields):
    return Task(id=id, format="cua-gym", instruction=instruction, **fields)


def shell(command, say="Run it.", screen=None, **fields):
    action = ActionRecord(
        name="bash", kind=kind_of(command), command=command, time_limit=60, exit_code=0, **fields
    )
    return TrajectoryStep(say, [action], screen)


def keys(code, say="Go on.", screen=None):
    return shell(gui_command(code), say, screen)


def trajectory(*steps, source="run/a.0", first_screen=None, **fields):
    steps = list(steps)
    return Trajectory(
        source, kind_of_steps(steps), task(**fields), DesktopSpec(), first_screen, steps
    )


def png(shade, size=(1920, 1080)):
    data = io.BytesIO()
    PIL.Image.new("L", size, shade).save(data, "PNG", compress_level=1)
    return data.getvalue()


def write_result(folder, actions, *, score=1, size=(1920, 1080)):
    """As OSWorld's runner does. An action is its `action`, or a tuple of that and more fields."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "traj.jsonl").open("a") as file:
        for number, item in enumerate(actions, start=1):
            action, more = item if isinstance(item, tuple) else (item, {})
            name = f"step_{number}_20250101@00000{number}.png"
            (folder / name).write_bytes(png(number, size))
            fields = {"step_num": number, "action": action, "reward": 0, "done": False, "info": {}}
            print(json.dumps(fields | {"screenshot_file": name} | more), file=file)
    (folder / "result.txt").write_text(f"{score}\n")
    return folder
