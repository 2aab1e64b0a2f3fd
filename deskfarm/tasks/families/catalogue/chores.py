"""One short command each, in the home folder: within reach of a very small model.

The kinds run from copying one name out of the instruction to composing a command around three.
"""

import zlib
from collections.abc import Mapping

from deskfarm.tasks.families.calls import Call, files
from deskfarm.tasks.families.dice import Dice, lines, words
from deskfarm.tasks.families.family import Draft, Family
from deskfarm.tasks.families.solution_steps import bash

LOTS = 10
"""Names are dealt into lots, and a seed's last digit picks one. So held-out tasks share none."""

_WORDS = words(
    "apple bank bear bell bird boat book box bread cake camp card cat chair city cloud coat corn "
    "cup desk dog door duck egg farm field fire fish flag fox frog game garden gate glass goat "
    "gold grass hat hill horse house ice jam key king lake lamp leaf lemon lion map milk moon "
    "mouse nest note oak oil owl page park pen pig plan plant pond queen rain rice ring river "
    "road rock roof rose salt sand sea sheep ship shoe shop sky snow song soup star stone sun "
    "table tea tent town train tree wall water wind wolf wood"
)


def make_file(dice: Dice) -> Draft:
    (name,) = _files(dice, 1)
    instruction = dice.pick("Create an empty file named {}.", "Make an empty file called {}.")
    return _chore(
        dice, instruction.format(name), "Create the file.", f"touch {name}", {}, {name: ""}
    )


def make_folder(dice: Dice) -> Draft:
    (name,) = _names(dice, 1)
    instruction = dice.pick("Create a folder named {}.", "Make a new folder called {}.")
    goal = files.is_folder(name)
    return _chore(
        dice, instruction.format(name), "Create the folder.", f"mkdir {name}", {}, {}, goal
    )


def delete(dice: Dice) -> Draft:
    (name,) = _files(dice, 1)
    instruction = dice.pick("Delete the file {}.", "Remove the file {}.", "Get rid of {}.")
    before = {name: dice.memo()}
    return _chore(
        dice, instruction.format(name), "Delete the file.", f"rm {name}", before, {name: None}
    )


def rename(dice: Dice) -> Draft:
    old, new = _files(dice, 2)
    instruction = dice.pick(f"Rename {old} to {new}.", f"Change the name of {old} to {new}.")
    text = dice.memo()
    after = {old: None, new: text}
    return _chore(dice, instruction, "Rename the file.", f"mv {old} {new}", {old: text}, after)


def copy(dice: Dice) -> Draft:
    old, new = _files(dice, 2)
    instruction = dice.pick(f"Copy {old} to {new}.", f"Make {new} a copy of {old}.")
    text = dice.memo()
    return _chore(dice, instruction, "Copy the file.", f"cp {old} {new}", {old: text}, {new: text})


def move(dice: Dice) -> Draft:
    (name,) = _files(dice, 1)
    folder = dice.pick("Documents", "Downloads", "Music", "Pictures", "Public", "Videos")
    instruction = dice.pick(f"Move {name} into {folder}.", f"Put {name} in the {folder} folder.")
    text = dice.memo()
    after = {name: None, f"{folder}/{name}": text}
    return _chore(dice, instruction, "Move the file.", f"mv {name} {folder}", {name: text}, after)


def write(dice: Dice) -> Draft:
    (name,), word = _files(dice, 1), dice.choice(_WORDS)
    instruction = dice.pick(
        f"Write the word {word} to {name}.", f"Create {name} with the text {word}."
    )
    return _chore(dice, instruction, "Write the word.", f"echo {word} > {name}", {}, {name: word})


def append(dice: Dice) -> Draft:
    (name,), (word, *old) = _files(dice, 1), dice.some(_WORDS, 3, 6)
    instruction = dice.pick(
        f"Add the line {word} to the end of {name}.", f"Append {word} to {name}."
    )
    before, after = {name: lines(old)}, {name: lines([*old, word])}
    return _chore(dice, instruction, "Append the line.", f"echo {word} >> {name}", before, after)


def sort(dice: Dice) -> Draft:
    (source, target), items = _files(dice, 2), sorted(dice.some(_WORDS, 5, 9))
    instruction = dice.pick(
        "Sort the lines of {0} into {1}.", "Write to {1} the sorted lines of {0}."
    )
    before = {source: lines([*dice.shuffled(items[1:]), items[0]])}
    instruction, command = instruction.format(source, target), f"sort {source} > {target}"
    return _chore(dice, instruction, "Sort the lines.", command, before, {target: lines(items)})


def count(dice: Dice) -> Draft:
    (source, target), items = _files(dice, 2), dice.some(_WORDS, 4, 40)
    instruction = dice.pick(
        f"Write only the number of lines in {source} to {target}.",
        f"Count the lines of {source}, and save just the number in {target}.",
    )
    before, after = {source: lines(items)}, {target: str(len(items))}
    return _chore(
        dice, instruction, "Count the lines.", f"wc -l < {source} > {target}", before, after
    )


def head(dice: Dice) -> Draft:
    (source, target), items, size = _files(dice, 2), dice.some(_WORDS, 10, 16), dice.randint(2, 9)
    end, program, kept = dice.pick(("first", "head", items[:size]), ("last", "tail", items[-size:]))
    instruction = f"Save the {end} {size} lines of {source} as {target}."
    before, after = {source: lines(items)}, {target: lines(kept)}
    command = f"{program} -n {size} {source} > {target}"
    return _chore(dice, instruction, f"Take the {end} lines.", command, before, after)


def replace(dice: Dice) -> Draft:
    (name,), (old, new, *rest) = _files(dice, 1), dice.sample(_WORDS, 7)
    instruction = dice.pick(
        f"Replace {old} with {new} in {name}.", f"In {name}, change {old} to {new}."
    )
    text = lines(dice.shuffled([old, old, *(word for word in rest if old not in word)]))
    before, after = {name: text}, {name: text.replace(old, new)}
    return _chore(
        dice, instruction, "Replace the word.", f"sed -i s/{old}/{new}/ {name}", before, after
    )


def _names(dice: Dice, amount: int) -> list[str]:
    names: list[str] = []
    while len(names) < amount:
        name = f"{dice.choice(_WORDS)}{dice.randrange(100)}"
        if zlib.crc32(name.encode()) % LOTS == dice.root_seed % LOTS and name not in names:
            names.append(name)
    return names


def _files(dice: Dice, amount: int) -> list[str]:
    return [f"{name}.txt" for name in _names(dice, amount)]


def _chore(
    dice: Dice,
    instruction: str,
    say: str,
    command: str,
    before: Mapping[str, str],
    after: Mapping[str, str | None],
    goal: Call | None = None,
) -> Draft:
    start = {f"{word}.txt": dice.memo() for word in dice.sample(_WORDS, 3)} | dict(before)
    return Draft(
        instruction=instruction,
        files=start,
        changes=before.keys() & after.keys(),
        goals={"done": goal or files.hold(dict(after))},
        guards={"no_stray_files": files.no_strays(".", sorted({*start, *after}))},
        solutions={"cli": [bash(say, command)]},
    )


FAMILY = Family(
    name="chores",
    split="train",
    suits="shell",
    application="os",
    kinds=[
        *(make_file, make_folder, delete, rename, copy, move),
        *(write, append, sort, count, head, replace),
    ],
)
