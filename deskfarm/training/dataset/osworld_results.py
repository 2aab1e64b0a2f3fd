"""Reads OSWorld's result folders: `traj.jsonl`, `result.txt` and a screenshot after each action."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import PIL.Image
from pydantic import ConfigDict, Field, ValidationError

from deskfarm.actions.reply_protocol import GRID, storable
from deskfarm.agents.actions import BASH_SECONDS
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import after_thinking
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model
from deskfarm.core.names import name_for
from deskfarm.core.spec import DesktopSpec
from deskfarm.core.task import Task
from deskfarm.tasks.reading import read_text
from deskfarm.training.dataset.conversion import (
    UnusableTrajectory,
    comments,
    from_computer_13,
    to_grid_command,
)
from deskfarm.training.dataset.trajectory import (
    Trajectory,
    TrajectoryStep,
    default_sentence,
    kind_of_steps,
    without_empty_steps,
)

_CONTROLS = {
    "WAIT": ActionRecord(name="wait", kind="control", time_limit=2),
    "DONE": ActionRecord(name="terminate", kind="control", command="success"),
    "FAIL": ActionRecord(name="terminate", kind="control", command="failure"),
}
# A line with a call in it gives the other harness's coordinates, and is no sentence.
_SENTENCE = re.compile(r"^(?:Action:|#(?!#)) *([A-Za-z][^()<>{}=\n]*)$")


class _Info(Model):
    model_config = ConfigDict(extra="ignore")

    actions: list[ActionRecord] | None = None
    """Only `deskfarm export` writes this field."""
    slip: str | None = None


class _Line(Model):
    """One action in `traj.jsonl`. The actions of one reply share a `step_num`."""

    model_config = ConfigDict(extra="ignore")

    step_num: int
    action: str | dict[str, Any]
    response: Any = None
    info: _Info = Field(default_factory=_Info)
    screenshot_file: str | None = None


def result_folders(root: Path, tasks: Sequence[Task]) -> dict[Path, Task | None]:
    """Finds each folder that holds a trajectory, and the task that the folder is named after."""
    root, by_name = root.expanduser(), {name_for(task.id): task for task in tasks}
    folders = sorted(path.parent for path in root.rglob("traj.jsonl"))
    if not folders:
        raise BadInput(f"results: there is no traj.jsonl under {root}")
    found = {
        folder: by_name.get(folder.name) or by_name.get(re.sub(r"\.\d+$", "", folder.name))
        for folder in folders
    }
    if not any(found.values()):
        raise BadInput(
            f"results: no folder is named after a task, such as {folders[0]}: give the tasks "
            "that they were run on as tasks.path"
        )
    return found


def read_result(folder: Path, task: Task, desktop: DesktopSpec) -> Trajectory:
    """Raises `UnusableTrajectory`, unless the episode succeeded and every action fits the grid."""
    if not _succeeded(folder):
        raise UnusableTrajectory("it did not succeed")
    replies = [list(lines) for _, lines in groupby(_lines(folder), lambda line: line.step_num)]
    screenshots = [_screenshot(folder, lines[-1].screenshot_file) for lines in replies]
    sizes = {_size(screenshot) for screenshot in screenshots if screenshot}
    if len(sizes) != 1:
        raise UnusableTrajectory("its screenshots are missing, or differ in size")
    [(width, height)] = sizes
    recorded = [
        _step(lines, screenshot, (width, height))
        for lines, screenshot in zip(replies, screenshots, strict=True)
    ]
    first = min(folder.glob("step_0[._]*png"), default=None)
    first_screen, steps = without_empty_steps(first and _verified_png(first), recorded)
    desktop = desktop.model_copy(update={"width": width, "height": height})
    source = f"{folder.parent.name}/{folder.name}"
    return Trajectory(source, kind_of_steps(steps), task, desktop, first_screen, steps)


def _succeeded(folder: Path) -> bool:
    try:
        text = read_text(folder / "result.txt").strip()
        return text == "True" or float(text) >= 1
    except (BadInput, ValueError):
        return False


def _lines(folder: Path) -> list[_Line]:
    """OSWorld appends a second try to the first one's file, and the score is the last try's."""
    lines: list[_Line] = []
    try:
        for text in filter(str.strip, read_text(folder / "traj.jsonl").split("\n")):
            fields = json.loads(text)
            if isinstance(fields, dict) and "Error" in fields:
                lines = []
            elif (line := _Line.model_validate(fields)).step_num > 0:
                lines = [line] if lines and line.step_num < lines[-1].step_num else [*lines, line]
    except (BadInput, ValidationError, ValueError) as error:
        raise UnusableTrajectory("its traj.jsonl is damaged") from error
    return lines


def _step(
    lines: Sequence[_Line], screenshot: Path | None, screen: tuple[int, int]
) -> TrajectoryStep:
    actions = [action for line in lines for action in _actions(line, screen)]
    is_slip = any(line.info.slip for line in lines)
    return TrajectoryStep(
        _sentence(lines[0]) or default_sentence(actions), actions, screenshot, is_slip
    )


def _actions(line: _Line, screen: tuple[int, int]) -> Iterator[ActionRecord]:
    if line.info.actions is not None:
        if any(action.name == "python" for action in line.info.actions):
            raise UnusableTrajectory("it ran in a kernel, which the student lacks")
        if any(a.kind in ("gui", "mixed") and a.grid != GRID for a in line.info.actions):
            raise UnusableTrajectory("its agent pointed in other coordinates than the student's")
        yield from (action for action in line.info.actions if action.refusal is None)
    elif (code := _code(line.action)) in _CONTROLS:
        yield _CONTROLS[code]
    elif command := to_grid_command(storable(code), screen):
        yield ActionRecord(
            name="bash",
            kind="gui",
            command=command,
            time_limit=BASH_SECONDS,
            grid=GRID,
            exit_code=0,
        )


def _code(action: str | Mapping[str, Any]) -> str:
    match action:
        case {"action_type": str(code)} if code in _CONTROLS:
            return code
        case str(code) | {"command": str(code)}:
            return code.strip()
        case _:
            return from_computer_13(action)


def _sentence(line: _Line) -> str | None:
    """The agent's own `Action:` line or comment. A line inside its thinking is only a draft."""
    reply = after_thinking(line.response) if isinstance(line.response, str) else ""
    candidates = [text for text in reply.splitlines() if text.startswith("Action:")][-1:]
    if isinstance(line.action, str) and line.info.actions is None:
        candidates += comments(storable(line.action))
    found = next(filter(None, map(_SENTENCE.match, candidates)), None)
    return storable(found[1].strip()) if found else None


def _screenshot(folder: Path, name: str | None) -> Path | None:
    path = folder / Path(name or "").name
    return _verified_png(path) if path.is_file() else None


def _verified_png(path: Path) -> Path:
    try:
        with PIL.Image.open(path, formats=["PNG"]) as image:
            image.verify()
    except (OSError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise UnusableTrajectory("a screenshot is not a whole PNG") from error
    return path


def _size(path: Path) -> tuple[int, int]:
    with PIL.Image.open(path) as image:
        return image.size
