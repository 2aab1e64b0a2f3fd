"""Writes loaded tasks to a folder from which they load the same, whatever their format."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import yaml

from deskfarm.core.errors import BadInput
from deskfarm.tasks.base import LoadedTask
from deskfarm.tasks.reading import read_json


def check_copyable(tasks: Sequence[LoadedTask]) -> None:
    for loaded in tasks:
        if loaded.source.suffix.lower() != ".json":
            raise BadInput(f"{loaded.source}: a label can be written only into a task of JSON")


def copy_tasks(tasks: Sequence[LoadedTask], folder: Path) -> None:
    """Copy tasks with their `cli_preferred` labels. Shared files stay shared."""
    places = [_beside(t, name) for t in tasks for name in (t.source.name, *t.task.files)]
    root = os.path.commonpath(place.parent for place in places)
    for loaded in tasks:
        task, manifest = loaded.task, folder / _beside(loaded, loaded.source.name).relative_to(root)
        for name, digest in task.files.items():
            target = folder / _beside(loaded, name).relative_to(root)
            shutil.copyfile(loaded.files[digest], _with_parent(target))
        for name, steps in task.solutions.items():
            fields = [step.model_dump(exclude_defaults=True) for step in steps]
            target = _with_parent(manifest.parent / "solutions" / f"{name}.yaml")
            target.write_text(yaml.safe_dump(fields, sort_keys=False), "utf-8")
        label = {"id": task.id, "cli_preferred": task.cli_preferred}
        text = json.dumps(read_json(loaded.source) | label, indent=2)
        _with_parent(manifest).write_text(f"{text}\n", "utf-8")


def _beside(loaded: LoadedTask, name: str) -> Path:
    """Links are not followed: a task refers to a file by where its link lies."""
    return Path(os.path.normpath(loaded.source.absolute().parent / name))


def _with_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
