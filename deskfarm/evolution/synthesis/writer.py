"""The writer is the episode that drafts tasks. This module prompts it and reads its drafts.

A writer never sees a held-out task, a match or a rejection. On the host, its files are parsed but
never executed.
"""

import itertools
import json
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from deskfarm.core.desktop import HOME
from deskfarm.core.errors import BadInput
from deskfarm.core.model import digest_of
from deskfarm.core.names import name_for, suggest
from deskfarm.core.spec import TasksSpec
from deskfarm.core.task import Task
from deskfarm.evolution.synthesis.spec import SynthesizeSpec
from deskfarm.tasks import LoadedTask, errand, load, needs
from deskfarm.tasks.applications import read_pages
from deskfarm.tasks.formats.bundle.loading import FORMAT
from deskfarm.tasks.reading import read_json

Files = Mapping[str, bytes]

SHIPPED = Path(__file__).with_name("applications")
FOLDER = f"{HOME}/tasks"

_EXTERNAL_NEEDS = {needs.DOWNLOADS, needs.NETWORK, needs.GOOGLE_ACCOUNT, needs.SITES}
_EARLIER_SHOWN = 40
_WORKPLACES = (
    *("a bakery", "a school", "a dental practice", "a freight depot", "a theatre", "a farm"),
    *("a law firm", "a sports club", "a laboratory", "a museum", "a hotel", "a building site"),
    *("a charity", "a bicycle shop", "a town council", "a family's home"),
)
_KINDS_OF_WORK = (
    "makes one precise change",
    "takes several changes, each building on the last",
    "repeats a change over many items, with exceptions that the data reveals",
    "needs a fact to be looked up in one place and used in another",
    "finds and repairs a mistake",
    "makes something new out of existing material",
)

_PROMPT = """\
Write {count} different practice task(s) for an agent that will work on a desktop like this one, \
in the application described below. Set them in {workplace}. Aim for work that {shape}.

{description}

Give each task a folder of its own in {folder}, with these files:

- task.json: {{"instruction": "...", "config": [...]}}. The instruction is all that the agent is \
told, in the words of someone who wants the work done. It says what the result must be, and not \
how to get there. `config` may be empty. Its steps run after initial_setup.py, such as \
{{"type": "open", "path": "{home}/Documents/a.xlsx"}} or {{"type": "launch", "command": ["NAME"]}}.
- initial_setup.py: makes the starting state on a fresh desktop, the same on every run. Invent its \
data. Nothing else that you do here will be on that desktop, and there is no network.
- reward.py: runs after the agent, looks at the result, and prints `REWARD: x`, with x from 0 to \
1. It must give less than 1 for the starting state, and must not crash on a missing or broken file.
- solutions/hybrid.yaml, if you can: a list of steps that earns 1, each with `say` and then `bash`.

Try your scripts out before you finish. Make only plain files, and no links.\
"""


@dataclass(frozen=True)
class WriterTask:
    application: str
    errand: LoadedTask


def descriptions(spec: SynthesizeSpec) -> dict[str, str]:
    pages = read_pages(spec.descriptions or SHIPPED, "descriptions")
    wanted = sorted(set(map(needs.application, spec.applications or pages)))
    if unknown := [name for name in wanted if name not in pages]:
        hint = suggest(unknown[0], pages) or f": choose from {', '.join(pages)}"
        raise BadInput(f"applications: there is no description of {unknown[0]}{hint}")
    return {name: pages[name] for name in wanted}


def writer_tasks(
    spec: SynthesizeSpec, pages: Mapping[str, str], accepted: Sequence[Task], round_: int
) -> Iterator[WriterTask]:
    """Yield enough to reach `spec.count`, each for the application with the fewest tasks."""
    rng = random.Random(f"{spec.seed}/{round_}")
    earlier = {name: [t.instruction for t in accepted if t.domain == name] for name in pages}
    planned = {name: len(earlier[name]) for name in rng.sample(sorted(pages), len(pages))}
    for number in itertools.count():
        count = min(spec.per_episode, spec.count - sum(planned.values()))
        if count <= 0:
            return
        name = min(planned, key=planned.__getitem__)
        planned[name] += count
        text = _instruction(pages[name], count, earlier[name], rng)
        id_ = name_for(f"{name}-{number}-{digest_of(text.encode()):.8}")
        yield WriterTask(name, errand(id_, text, outputs=[FOLDER]))


def _instruction(description: str, count: int, earlier: list[str], rng: random.Random) -> str:
    prompt = _PROMPT.format(
        count=count,
        workplace=rng.choice(_WORKPLACES),
        shape=rng.choice(_KINDS_OF_WORK),
        description=description,
        folder=FOLDER,
        home=HOME,
    )
    shown = rng.sample(earlier, min(len(earlier), _EARLIER_SHOWN))
    lines = [f"- {' '.join(text.split()):.300}" for text in shown]
    return "\n".join([prompt, "", "These exist, so write others:", *lines]) if lines else prompt


def drafts_in(outputs: Files, application: str) -> dict[str, Files]:
    """Group a writer's output by folder, and give each draft an id from its content."""
    folders = defaultdict[str, dict[str, bytes]](dict)
    for path, data in sorted(outputs.items()):
        folder, _, name = path.removeprefix(f"{FOLDER}/").partition("/")
        if name:
            folders[folder][name] = data
    return {_draft_id(application, files): files for files in folders.values()}


def write_draft(files: Files, application: str, folder: Path) -> LoadedTask:
    """Save and load a draft. Raises `BadInput` unless it is a self-contained bundle."""
    try:
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    except OSError as error:
        raise BadInput(f"a file cannot be written: {error.strerror}") from error
    manifest = folder / "task.json"
    if not isinstance(fields := read_json(manifest), dict) or "instruction" not in fields:
        raise BadInput(f'{manifest}: a task is one JSON object with an "instruction"')
    assigned = {"id": folder.name, "domain": application, "cli_preferred": None}
    manifest.write_text(json.dumps(fields | assigned, indent=2) + "\n", "utf-8")
    [loaded] = load(TasksSpec(path=manifest))
    if loaded.task.format != FORMAT:
        raise BadInput(f"it is in {loaded.task.format}'s format, which is graded outside a desktop")
    if outside := _EXTERNAL_NEEDS.intersection(loaded.task.needs):
        raise BadInput(f"it needs {' and '.join(sorted(outside))}")
    if loaded.task.infeasible:
        raise BadInput("it is marked infeasible, which no trial can confirm")
    return loaded


def _draft_id(application: str, files: Files) -> str:
    content = json.dumps({name: digest_of(data) for name, data in files.items()})
    return f"{name_for(application):.60}-{digest_of(content.encode()):.10}"
