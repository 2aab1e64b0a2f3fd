"""OSWorld's results folder: `<domain>/<id>/` with `result.txt`, `traj.jsonl` and screenshots."""

import json
from pathlib import Path

from deskfarm.analysis.exports import Source
from deskfarm.core.actions import ActionRecord
from deskfarm.core.names import name_for
from deskfarm.core.records import Episode


def write(source: Source, folder: Path) -> None:
    """An episode with no score gets `error.txt` and no `result.txt`, so it never reads as 0.

    A branch has its score in `branch.json`, so it never reads as a whole episode's.
    """
    folder.mkdir()
    for episode in source.episodes:
        name = episode.group if episode.sample == 0 else episode.id
        place = folder / name_for(episode.domain or "other") / name
        place.mkdir(parents=True)
        if episode.branch:
            fields = episode.branch.model_dump() | {"score": episode.score}
            (place / "branch.json").write_text(json.dumps(fields) + "\n")
        if episode.score is None:
            why = "the task has no grader" if episode.is_ungraded else episode.error
            (place / "error.txt").write_text(f"{why or episode.status}\n", "utf-8")
        elif not episode.branch:
            (place / "result.txt").write_text(f"{episode.score}\n")
        (place / "traj.jsonl").write_text("".join(_lines(source, episode, place)))


def _lines(source: Source, episode: Episode, place: Path) -> list[str]:
    lines = []
    for number, step in enumerate(episode.steps, start=1):
        at = next((action.at for action in step.actions if action.at), None)
        time = f"{at:%Y%m%d@%H%M%S}" if at else ""
        screenshot = f"step_{number}_{time}.png" if step.screenshot else None
        if screenshot and step.screenshot:
            (place / screenshot).write_bytes(source.blob(step.screenshot))
        fields = {
            "step_num": number,
            "action_timestamp": time,
            "action": "\n".join(map(_action, step.actions)),
            "response": step.reply.text if step.reply else step.text,
            "reward": 0,
            "done": number == len(episode.steps),
            "info": {
                "actions": [action.model_dump(mode="json") for action in step.actions],
                "slip": step.slip,
                "finish_reason": step.reply and step.reply.finish_reason,
            },
            "screenshot_file": screenshot,
        }
        lines.append(json.dumps(fields) + "\n")
    return lines


def _action(action: ActionRecord) -> str:
    if action.name == "terminate":
        return "FAIL" if action.command == "failure" else "DONE"
    return "WAIT" if action.name == "wait" else action.command
