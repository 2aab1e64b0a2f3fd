"""A few edits to a short text file that is open in the editor."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from deskfarm.core.task import SolutionStep
from deskfarm.tasks.families.calls import files
from deskfarm.tasks.families.dice import PLACES, PRODUCTS, TOPICS, Dice, lines, listed, words
from deskfarm.tasks.families.family import Draft, Family
from deskfarm.tasks.families.solution_steps import bash, gui, hotkey, press, write

_SETTINGS = words(
    "retries timeout port workers cache_size batch_size max_users font_size log_days quota "
    "poll_seconds page_size threads backups"
)
_VERBS = words("Check Print Send Sign Update File Approve")


@dataclass(frozen=True)
class Edit:
    """Replaces, removes or adds a line, right below the line with this index."""

    below: int
    old: str | None
    new: str | None


def settings(dice: Dice) -> Draft:
    values = {name: dice.randint(1, 400) for name in dice.some(_SETTINGS, 8, 14)}
    text = ["[settings]", *(f"{name} = {value}" for name, value in values.items())]
    changed = {n: (list(values)[n], dice.randint(401, 9000)) for n in _places(dice, text)}
    edits = [Edit(n, text[n + 1], f"{name} = {value}") for n, (name, value) in changed.items()]
    what = listed([f"{name} to {value}" for name, value in changed.values()])
    instruction = dice.pick(
        f"In {{}}, set {what}, keeping the layout.", f"Edit {{}}: change {what}."
    )
    return _draft(dice, "settings", instruction, text, edits)


def tick_off(dice: Dice) -> Draft:
    jobs = [f"{dice.choice(_VERBS)} the {topic}" for topic in dice.some(TOPICS, 8, 16)]
    text = [f"To do by {dice.day()}", *(f"[{dice.choice('  x')}] {job}" for job in jobs)]
    places = _places(dice, text)
    for n in places:
        text[n + 1] = f"[ ] {jobs[n]}"
    edits = [Edit(n, text[n + 1], f"[x] {jobs[n]}") for n in places]
    what = listed([f"the {jobs[n].split()[-1]}" for n in places])
    instruction = dice.pick(
        f"I have dealt with {what}. Tick that off in {{}} by turning [ ] into [x].",
        f"In the checklist {{}}, mark {what} as done, with [x].",
    )
    return _draft(dice, "checklist", instruction, text, edits)


def add_stops(dice: Dice) -> Draft:
    towns = dice.shuffled(PLACES)
    text = [f"Route of {dice.person()}", *towns[: dice.randint(7, 14)]]
    edits = [Edit(n + 1, None, towns.pop()) for n in _places(dice, text)]
    what = listed([f"{edit.new} right after {text[edit.below]}" for edit in edits])
    instruction = dice.pick(
        f"Add {what} in {{}}. Each stop has a line of its own.",
        f"The route in {{}} lists a town on each line. Insert {what}.",
    )
    return _draft(dice, "route", instruction, text, edits)


def strike_out(dice: Dice) -> Draft:
    topic, entries = dice.pick(
        ("guests", list(dict.fromkeys(dice.person() for _ in range(dice.randint(10, 18))))),
        ("shopping", dice.some(PRODUCTS, 8, 16)),
    )
    text = [f"{topic.title()}, {dice.day()}", *(f"{e} ({dice.randint(1, 9)})" for e in entries)]
    edits = [Edit(n, text[n + 1], None) for n in _places(dice, text)]
    what = listed([entries[edit.below] for edit in edits])
    instruction = dice.pick(
        f"Take {what} off the list in {{}}, leaving no blank line.",
        f"In {{}}, delete the whole line for {what}.",
    )
    return _draft(dice, topic, instruction, text, edits)


def _places(dice: Dice, text: Sequence[str]) -> list[int]:
    """Line indexes that are not adjacent, so that each edit lies below a line that stays."""
    return dice.some(range(0, len(text) - 1, 2), 1, 3)


def _draft(
    dice: Dice, topic: str, instruction: str, text: Sequence[str], edits: Sequence[Edit]
) -> Draft:
    path = dice.document(topic, "txt")
    edited = sorted(line for edit in edits for line in (edit.old, edit.new) if line)
    upwards = sorted(edits, key=lambda edit: -edit.below)
    sed = " ".join(f"-e {shlex.quote(_by_sed(edit))}" for edit in reversed(upwards))
    kept = [line for line in text if line not in edited]
    return Draft(
        instruction=f"{instruction.format(f'~/{path}')} {dice.and_save()}",
        files={path: lines(text)} | dice.bystanders(),
        changes=[path],
        opens=[path],
        goals={
            f"edit_{n}_made": files.edited(path, below=text[e.below], old=e.old, new=e.new)
            for n, e in enumerate(edits, start=1)
        },
        guards={"other_lines_unchanged": files.keep_lines(path, kept, ignoring=edited)},
        solutions={
            "cli": [
                bash("Read the file.", f"cat -n {path}"),
                bash("Edit it.", f"sed -i {sed} {path}"),
            ],
            "gui": [*map(_by_keys, upwards), gui("Save.", hotkey("ctrl", "s"))],
        },
    )


def _by_sed(edit: Edit) -> str:
    if edit.old is None:
        return f"{edit.below + 1}a {edit.new}"
    return f"{edit.below + 2}d" if edit.new is None else f"{edit.below + 2}c {edit.new}"


def _by_keys(edit: Edit) -> SolutionStep:
    there = hotkey("ctrl", "home"), press("down", edit.below + 1)
    if edit.old is None:
        return gui(f"Insert {edit.new}.", *there, write(f"{edit.new}\n"))
    if edit.new is None:
        return gui(f"Delete {edit.old}.", *there, hotkey("shift", "down"), press("delete"))
    return gui(f"Retype the line as {edit.new}.", *there, hotkey("shift", "end"), write(edit.new))


FAMILY = Family(
    name="notes",
    split="train",
    suits="either",
    application="os",
    kinds=[settings, tick_off, add_stops, strike_out],
)
