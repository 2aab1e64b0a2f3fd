"""A bundle's steps and grader, with everything that its `task.json` left unsaid filled in."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from deskfarm.core.desktop import HOME
from deskfarm.core.model import Model
from deskfarm.tasks.files import file_name
from deskfarm.tasks.setup.steps import Download, Execute, File, Open, Runs, Step

INTERPRETERS = {".py": "python3", ".sh": "bash"}
SETUP_SCRIPTS = ("initial_setup.py", "initial_setup.sh")
SETUP_DOCUMENTS = ("initial_setup.xlsx", "initial_setup.docx", "initial_setup.pptx")


class Plan(Model):
    """A bundle's `Task.definition`."""

    config: list[Step]
    postconfig: list[Step]
    reward: str | None
    """The grader's URL. An infeasible task needs none."""
    beside: dict[str, str]
    """The URL of each file that lies beside the grader, by its name there."""


def is_script(name: str) -> bool:
    return PurePosixPath(name).suffix in INTERPRETERS


def mention(step: Step, name: str) -> str | None:
    """The path by which a step's command or document refers to a file of this name."""
    text = step.line if isinstance(step, Runs) else step.path if isinstance(step, Open) else ""
    found = re.search(rf"""(?<![^\s'"=;&|(])([^\s'"=;&|(]*/)?{re.escape(name)}(?![\w.])""", text)
    return found[0] if found else None


def scripts_in(config: Sequence[Step]) -> list[File]:
    files = (file for step in config if isinstance(step, Download) for file in step.files)
    return [file for file in files if is_script(file.path) or is_script(file.url)]


def complete(config: Sequence[Step], names: Collection[str]) -> list[Step]:
    """Add the steps that some copies leave out: delivering `initial_setup.*`, and running it."""
    steps = list(config)
    for name in (name for name in SETUP_SCRIPTS + SETUP_DOCUMENTS if name in names):
        path = next(filter(None, (mention(step, name) for step in steps)), None)
        if path and not _delivery(steps, name):
            steps.insert(0, _deliver(name, re.sub(r"^(~|\$HOME|\$\{HOME\})/", "", path)))
    scripts = [name for name in SETUP_SCRIPTS if name in names]
    if scripts and not any(_is_run(steps, name) for name in scripts):
        if not _delivery(steps, scripts[0]):
            steps.insert(0, _deliver(scripts[0], scripts[0]))
        number, file = _delivery(steps, scripts[0])[0]
        interpreter = INTERPRETERS[PurePosixPath(scripts[0]).suffix]
        steps.insert(number + 1, Execute(command=[interpreter, file.path]))
    documents = [name for name in SETUP_DOCUMENTS if name in names]
    if documents and not steps:
        steps = [_deliver(documents[0], documents[0]), Open(path=f"{HOME}/{documents[0]}")]
    return steps


def _delivery(steps: Sequence[Step], name: str) -> list[tuple[int, File]]:
    return [
        (number, file)
        for number, step in enumerate(steps)
        if isinstance(step, Download)
        for file in step.files
        if name in (file_name(file.url), PurePosixPath(file.path).name)
    ]


def _is_run(steps: Sequence[Step], name: str) -> bool:
    aliases = [PurePosixPath(file.path).name for _, file in _delivery(steps, name)]
    return any(mention(step, alias) for step in steps for alias in aliases)


def _deliver(name: str, path: str) -> Download:
    return Download(files=[File(url=name, path=str(PurePosixPath(HOME, path)))])
