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
from deskfarm.training.dataset.conversion import Unusable, comments, from_computer_13, on_grid
from deskfarm.training.dataset.trajectory import (
    Move,
    Trajectory,
    acting,
    kind_shown,
    plain_sentence,
)

_CONTROLS = {
    "WAIT": ActionRecord(name="wait", kind="control", time_limit=2),
    "DONE": ActionRecord(name="terminate", kind="control", command="success"),
    "FAIL": ActionRecord(name="terminate", kind="control", command="failure"),
}
# A line with a call in it gives the other harness's coordinates, and is no sentence.
_SAID = re.compile(r"^(?:Action:|#(?!#)) *([A-Za-z][^()<>{}=\n]*)$")


class Info(Model):
    model_config = ConfigDict(extra="ignore")

    actions: list[ActionRecord] | None = None
    """Only `deskfarm export` writes these."""
    slip: str | None = None


class Line(Model):
    """One action. The actions of one reply share a `step_num`."""

    model_config = ConfigDict(extra="ignore")

    step_num: int
    action: str | dict[str, Any]
    response: Any = None
    info: Info = Field(default_factory=Info)
    screenshot_file: str | None = None


def result_folders(root: Path, tasks: Sequence[Task]) -> dict[Path, Task | None]:
    """Each folder with a trajectory, and the task that it is named after."""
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
    """Raises `Unusable`, unless it succeeded and every action can be put on the grid."""
    if not _succeeded(folder):
        raise Unusable("it did not succeed")
    steps = [list(lines) for _, lines in groupby(_lines(folder), lambda line: line.step_num)]
    shots = [_shot(folder, lines[-1].screenshot_file) for lines in steps]
    sizes = {_size(shot) for shot in shots if shot}
    if len(sizes) != 1:
        raise Unusable("its screenshots are missing, or differ in size")
    [(width, height)] = sizes
    recorded = [
        _move(lines, shot, (width, height)) for lines, shot in zip(steps, shots, strict=True)
    ]
    first = min(folder.glob("step_0[._]*png"), default=None)
    first_screen, moves = acting(first and _whole(first), recorded)
    desktop = desktop.model_copy(update={"width": width, "height": height})
    source = f"{folder.parent.name}/{folder.name}"
    return Trajectory(source, kind_shown(moves), task, desktop, first_screen, moves)


def _succeeded(folder: Path) -> bool:
    try:
        text = read_text(folder / "result.txt").strip()
        return text == "True" or float(text) >= 1
    except (BadInput, ValueError):
        return False


def _lines(folder: Path) -> list[Line]:
    """OSWorld appends a second try to the first one's file, and the score is the last try's."""
    lines: list[Line] = []
    try:
        for text in filter(str.strip, read_text(folder / "traj.jsonl").split("\n")):
            fields = json.loads(text)
            if isinstance(fields, dict) and "Error" in fields:
                lines = []
            elif (line := Line.model_validate(fields)).step_num > 0:
                lines = [line] if lines and line.step_num < lines[-1].step_num else [*lines, line]
    except (BadInput, ValidationError, ValueError) as error:
        raise Unusable("its traj.jsonl is damaged") from error
    return lines


def _move(lines: Sequence[Line], shot: Path | None, screen: tuple[int, int]) -> Move:
    actions = [action for line in lines for action in _actions(line, screen)]
    has_slipped = any(line.info.slip for line in lines)
    return Move(_sentence(lines[0]) or plain_sentence(actions), actions, shot, has_slipped)


def _actions(line: Line, screen: tuple[int, int]) -> Iterator[ActionRecord]:
    if line.info.actions is not None:
        if any(action.name == "python" for action in line.info.actions):
            raise Unusable("it ran in a kernel, which the student lacks")
        if any(a.kind in ("gui", "mixed") and a.grid != GRID for a in line.info.actions):
            raise Unusable("its agent pointed in other coordinates than the student's")
        yield from (action for action in line.info.actions if action.refusal is None)
    elif (code := _code(line.action)) in _CONTROLS:
        yield _CONTROLS[code]
    elif command := on_grid(storable(code), screen):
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


def _sentence(line: Line) -> str | None:
    """The agent's own `Action:` line or comment. One in its thinking is a draft."""
    reply = after_thinking(line.response) if isinstance(line.response, str) else ""
    said = [text for text in reply.splitlines() if text.startswith("Action:")][-1:]
    if isinstance(line.action, str) and line.info.actions is None:
        said += comments(storable(line.action))
    found = next(filter(None, map(_SAID.match, said)), None)
    return storable(found[1].strip()) if found else None


def _shot(folder: Path, name: str | None) -> Path | None:
    path = folder / Path(name or "").name
    return _whole(path) if path.is_file() else None


def _whole(path: Path) -> Path:
    try:
        with PIL.Image.open(path, formats=["PNG"]) as image:
            image.verify()
    except (OSError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise Unusable("a screenshot is not a whole PNG") from error
    return path


def _size(path: Path) -> tuple[int, int]:
    with PIL.Image.open(path) as image:
        return image.size
