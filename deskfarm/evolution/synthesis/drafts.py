"""Turns what a writer left into bundles. On this machine its files are only ever parsed."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.core.model import digest_of
from deskfarm.core.names import name_for
from deskfarm.core.spec import TasksSpec
from deskfarm.evolution.synthesis.writer import FOLDER
from deskfarm.tasks import LoadedTask, load, needs
from deskfarm.tasks.formats.bundle.loading import FORMAT
from deskfarm.tasks.reading import read_json

Files = Mapping[str, bytes]

_OUTSIDE = {needs.DOWNLOADS, needs.NETWORK, needs.GOOGLE_ACCOUNT, needs.SITES}


def drafts_in(outputs: Files, application: str) -> dict[str, Files]:
    """The files of each folder, under an id that follows from them."""
    folders = defaultdict[str, dict[str, bytes]](dict)
    for path, data in sorted(outputs.items()):
        folder, _, name = path.removeprefix(f"{FOLDER}/").partition("/")
        if name:
            folders[folder][name] = data
    return {_id(application, files): files for files in folders.values()}


def write_draft(files: Files, application: str, folder: Path) -> LoadedTask:
    """Raises `BadInput` unless it is a bundle that needs nothing from outside a desktop."""
    try:
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    except OSError as error:
        raise BadInput(f"a file cannot be written: {error.strerror}") from error
    manifest = folder / "task.json"
    if not isinstance(fields := read_json(manifest), dict) or "instruction" not in fields:
        raise BadInput(f'{manifest}: a task is one JSON object with an "instruction"')
    ours = {"id": folder.name, "domain": application, "cli_preferred": None}
    manifest.write_text(json.dumps(fields | ours, indent=2) + "\n", "utf-8")
    [loaded] = load(TasksSpec(path=manifest))
    if loaded.task.format != FORMAT:
        raise BadInput(f"it is in {loaded.task.format}'s format, which is graded outside a desktop")
    if outside := _OUTSIDE.intersection(loaded.task.needs):
        raise BadInput(f"it needs {' and '.join(sorted(outside))}")
    if loaded.task.infeasible:
        raise BadInput("it is marked infeasible, which no trial can confirm")
    return loaded


def _id(application: str, files: Files) -> str:
    content = json.dumps({name: digest_of(data) for name, data in files.items()})
    return f"{name_for(application):.60}-{digest_of(content.encode()):.10}"
