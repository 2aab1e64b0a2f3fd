"""The operator's checkout of OSWorld V2, of which the confined process sees only the code."""

from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.tasks import isolation
from deskfarm.tasks.formats.osworld_v2.loading import FOLDER, FORMAT, Definition, digest_of_file

TASKS = f"evaluation_examples/{FOLDER}"
ASSETS = "cache/osworld_v2_assets"
"""The 4 GB of assets are imported as downloads, which only workers fetch."""
CODE = ("desktop_env", "task_loader.py", TASKS)
PORTS = (5000, 9222, 8080, 3000, 8000)
"""The guest's server, Chrome's and VLC's, and the two on which tasks start servers."""

_PARTS = {
    "desktop_env/task_base.py": "is it a checkout of OSWorld V2?",
    "task_loader.py": "is it a checkout of OSWorld V2?",
    TASKS: "V2's README says how to download it",
}


def require(settings: Settings) -> Path:
    if (root := settings.checkouts.get(FORMAT)) is None:
        raise BadInput(
            "OSWorld V2's tasks run from your checkout of it, and the farm has none: run "
            f"`deskfarm import {FORMAT} --checkout DIR`, or name it in DESKFARM_CHECKOUTS"
        )
    for part, advice in _PARTS.items():
        if not (root / part).exists():
            raise BadInput(f"the checkout {root} has no {part}: {advice}")
    return root


def assets(root: Path, settings: Settings) -> Path:
    """The files that tasks start from and compare with, which lie in a folder for each task."""
    for folder in (root / ASSETS, settings.downloads):
        if folder and any(folder.glob("task_*")):
            return folder
    raise BadInput(
        f"OSWorld V2's assets are not in {root / ASSETS}: download them as its README says, and "
        f"run `deskfarm import {FORMAT} --downloads DIR`, with DESKFARM_DOWNLOADS unset"
    )


def task_file(root: Path, definition: Definition) -> Path:
    """The checkout's copy of a task, which must be the one that was submitted."""
    path = root / TASKS / definition.file
    if not path.is_file():
        raise BadInput(f"the checkout {root} has no {TASKS}/{definition.file}: add it there")
    if digest_of_file(path) != definition.digest:
        raise BadInput(
            f"{definition.file} differs from {path}, which is the one that would run: "
            "load the tasks from that checkout, or import yours"
        )
    return path


def program(root: Path, assets: Path | None, settings: Settings) -> isolation.Program:
    return isolation.Program(
        title="OSWorld V2's task",
        modules=(f"{__package__}.program", f"{__package__}.web_adapter"),
        environment=isolation.grader_venv.require(settings, FORMAT),
        code={name: root / name for name in CODE} | ({ASSETS: assets} if assets else {}),
        ports=PORTS,
    )
