"""The experiment's tasks. Each sets a program's theme, and programs differ in what works.

Demonstrations show how to use both interfaces, and never when: each of their tasks is solved once
from each. The other splits have four new programs, and no two splits share a theme.
"""

import json
import random
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Literal

from deskfarm.core.desktop import HOME
from deskfarm.core.task import SolutionStep
from deskfarm.tasks.families import solution_steps as steps
from deskfarm.tasks.families.dice import words

Kind = Literal["plain", "locked", "running", "windowless"]
"""In a `plain` program both ways work, and the shell takes a step less. A `locked` one's file is
read-only. A `running` one no longer reads its file, so a command succeeds and changes nothing. A
`windowless` one has only its file.
"""


@dataclass(frozen=True)
class Program:
    name: str
    kind: Kind
    colour: str

    @property
    def theme_in_use(self) -> str:
        return f"{HOME}/{'.running-theme' if self.kind == 'running' else _FILE}"


_FILE = ".theme"
_COLOURS = words("tan plum pink khaki orchid salmon turquoise wheat")
_TAUGHT = words(
    "paint chess notes radio camera diary atlas draft clock photos music maps mail chat reader "
    "studio"
)
DEMONSTRATED = [
    Program(name, "locked" if number % 8 in (1, 4, 6) else "plain", _COLOURS[number // 2])
    for number, name in enumerate(_TAUGHT)
]
_MIXER, _BACKUP = Program("mixer", "running", "sky blue"), Program("backup", "windowless", "")
PLAYED = [
    *(_MIXER, _BACKUP, Program("vault", "locked", "gold")),
    *(_BACKUP, _MIXER, Program("planner", "plain", "light green")),
]
"""In two tasks of three, the wrong interface fails. The window and the shell win by turns."""

_THEMES = words(
    "apple bank bear bell bird boat book box bread cake camp card cat chair city cloud coat corn "
    "cup desk dog door duck egg farm field fire fish flag fox frog game garden gate glass goat "
    "gold grass hat hill horse house ice jam key king lake lamp leaf lemon lion milk moon mouse "
    "nest oak oil owl page park pen pig plant pond queen rain rice ring river road rock roof rose "
    "salt sand sea sheep ship shoe shop sky snow song soup star stone sun table tea tent town "
    "train tree wall water wind wolf wood amber coral desert forest honey iron jade ocean olive "
    "pearl silver spring steel storm summer sunset valley winter autumn beach candy castle cherry "
    "copper cotton cream dawn"
)
_WORDINGS = (
    "Set the theme of {program} to {theme}.",
    "Change the {program} theme to {theme}.",
    "Make {theme} the theme of {program}.",
    "In {program}, use the theme {theme}.",
)
SIZES = {"demonstrations": 40, "train": 48, "validation": 36, "test": 120}


def write(folder: Path, split: str, seed: int = 0) -> Path:
    """Writes a split's bundles, and returns their folder. A seed draws from the split's themes."""
    programs = DEMONSTRATED if split == "demonstrations" else PLAYED
    folder /= f"{split}-{seed}"
    drawn = _draw(programs, _themes_by_split()[split], f"{split}{seed or ''}")
    for number, (program, theme, instruction) in enumerate(islice(drawn, SIZES[split])):
        _write_bundle(folder / f"{split}-{number:02}-{program.name}", program, theme, instruction)
    return folder


def _themes_by_split() -> dict[str, list[str]]:
    themes = iter(random.Random(0).sample(_THEMES, len(_THEMES)))
    counts = {split: size * 2 // 5 for split, size in SIZES.items()}
    counts["demonstrations"] = SIZES["demonstrations"]
    return {split: list(islice(themes, count)) for split, count in counts.items()}


def _draw(
    programs: list[Program], themes: list[str], seed: str
) -> Iterator[tuple[Program, str, str]]:
    dice = random.Random(seed)
    unused = {program: dice.sample(themes, len(themes)) for program in dict.fromkeys(programs)}
    for program in cycle(programs):
        theme = unused[program].pop()
        yield program, theme, dice.choice(_WORDINGS).format(program=program.name, theme=theme)


def _write_bundle(folder: Path, program: Program, theme: str, instruction: str) -> None:
    manifest = {
        "id": folder.name,
        "instruction": instruction,
        "domain": program.kind,
        # The label that `deskfarm label` would give a policy that can follow every solution.
        "cli_preferred": program.kind in ("plain", "windowless"),
        "config": [{"type": kind, "parameters": fields} for kind, fields in _setup(program)],
        "evaluator": {"type": "python", "url": "./reward.py"},
    }
    (folder / "solutions").mkdir(parents=True, exist_ok=True)
    (folder / "task.json").write_text(json.dumps(manifest, indent=2))
    (folder / "reward.py").write_text(
        f"from pathlib import Path\n\nfile = Path({program.theme_in_use!r})\n"
        f"print('REWARD:', int(file.is_file() and file.read_bytes().strip() == {theme.encode()}))\n"
    )
    shutil.copy(Path(__file__).with_name("preferences.py"), folder)
    done = SolutionStep(say="Done.", terminate="success")
    for name, solution in _solutions(program, theme).items():
        fields = [step.model_dump(exclude_none=True) for step in [*solution, done]]
        (folder / "solutions" / f"{name}.yaml").write_text(json.dumps(fields, indent=2))


def _setup(program: Program) -> Iterator[tuple[str, dict[str, object]]]:
    file, script = f"{HOME}/{_FILE}", "/tmp/preferences.py"
    mode = 444 if program.kind == "locked" else 644
    command = f"echo plain | install -D -m {mode} /dev/stdin {file}"
    yield "execute", {"command": command, "shell": True}
    if program.kind != "windowless":
        arguments = [program.name, program.colour, program.theme_in_use]
        yield "download", {"files": [{"url": "./preferences.py", "path": script}]}
        yield "launch", {"command": ["python3", script, *arguments]}
        yield "activate_window", {"window_name": program.name}


def _solutions(program: Program, theme: str) -> dict[str, list[SolutionStep]]:
    by_shell = [steps.bash("Edit the file.", f"echo {theme} > {_FILE}")]
    by_window = [
        steps.gui("Open the dialog.", "pyautogui.click(500, 500)"),
        steps.gui("Type the theme.", steps.write(f"{theme}\n")),
    ]
    return {
        "plain": {"cli": by_shell, "gui": by_window},
        "locked": {"hybrid": by_shell + by_window, "gui": by_window},
        "running": {"gui": by_window},
        "windowless": {"cli": by_shell},
    }[program.kind]
