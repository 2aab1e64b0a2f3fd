"""Dozens of files to sort, rename or weed by a rule: tedious by hand, and short in a shell."""

from collections.abc import Callable, Mapping

from deskfarm.tasks.families.calls import files
from deskfarm.tasks.families.dice import PLACES, TOPICS, Dice, listed, words
from deskfarm.tasks.families.family import Draft, Family
from deskfarm.tasks.families.solution_steps import bash

_TYPES = {"csv": "Tables", "txt": "Texts", "md": "Notes", "log": "Logs", "eml": "Mail"}

Moves = Mapping[str, str | None]
"""Each file's new name in the folder. None deletes it.

A goal that deletes also names the files that stay, or deleting everything would meet it.
"""


def by_type(dice: Dice) -> Draft:
    chosen = {kind: _TYPES[kind] for kind in dice.some(list(_TYPES), 2, 3)}
    names = [f"{stem}.{kind}" for kind in _TYPES for stem in _stems(dice, 5, 10)]
    goals = {
        f"{kind}_moved": {name: f"{sub}/{name}" for name in names if name.endswith(f".{kind}")}
        for kind, sub in chosen.items()
    }
    names.append(f"download.{next(iter(chosen))}.part")
    rule = listed([f"the .{kind} files into {sub}" for kind, sub in chosen.items()])
    instruction = dice.pick(
        f"In {{}}, make subfolders and move {rule}. Other files stay where they are.",
        f"Tidy up {{}} with new subfolders: put {rule}, and leave the rest.",
    )
    script = "\n".join(f"mkdir {sub} && mv *.{kind} {sub}" for kind, sub in chosen.items())
    return _draft(dice, instruction, _memos(dice, names), goals, script)


def by_date(dice: Dice) -> Draft:
    dated = {stem: dice.day() for stem in _stems(dice, 25, 50)}
    part, example, form = dice.pick(("year", "2023", "%Y"), ("month", "2023-04", "%Y-%m"))
    moves = {f"{s}_{day}.txt": f"{day:{form}}/{s}_{day}.txt" for s, day in dated.items()}
    instruction = dice.pick(
        f"Most files in {{}} have a date in their name. Move each of those into a subfolder for "
        f"its {part}, named like {example}.",
        f"Group the dated files of {{}} by {part}, in subfolders such as {example}. Files with no "
        "date in their name stay put.",
    )
    script = (
        f"for file in *_????-??-??.txt; do\n  day=${{file#*_}}; sub=${{day:0:{len(example)}}}\n"
        '  mkdir -p "$sub" && mv "$file" "$sub"\ndone'
    )
    names = [*moves, *(f"{stem}.txt" for stem in _stems(dice, 2, 4))]
    return _draft(dice, instruction, _memos(dice, names), {"dated_files_moved": moves}, script)


def by_content(dice: Dice) -> Draft:
    field, values = dice.pick(
        ("Status", words("approved rejected pending withdrawn")),
        ("Priority", words("urgent normal low someday")),
        ("Access", words("public internal restricted secret")),
    )
    marks = {f"{stem}.txt": values[n % 4] for n, stem in enumerate(_stems(dice, 24, 48))}
    texts = {name: f"{dice.memo()}{field}: {mark}\n" for name, mark in marks.items()}
    chosen = dice.some(values, 1, 3)
    goals = {
        f"{value}_moved": {name: f"{value}/{name}" for name in marks if marks[name] == value}
        for value in chosen
    }
    instruction = dice.pick(
        f'Each file in {{}} has a "{field}" line. Move those marked {listed(chosen, "or")} into a '
        "subfolder named after that word, in lower case. Leave the others.",
        f"In {{}}, find the files whose {field.lower()} is {listed(chosen, 'or')}, and file each "
        "under a new lower-case subfolder of that name.",
    )
    script = (
        f"for mark in {' '.join(chosen)}; do\n"
        f'  mkdir "$mark" && mv $(grep -lx "{field}: $mark" *.txt) "$mark"\ndone'
    )
    return _draft(dice, instruction, texts, goals, script)


def rename(dice: Dice) -> Draft:
    kind, other = dice.sample(list(_TYPES), 2)
    stems, tag = _stems(dice, 15, 35), f"{dice.choice(PLACES).lower()}_"
    rules: list[tuple[str, Callable[[str], str], str]] = [
        (f'put "{tag}" in front of its name', lambda s: f"{tag}{s}.{kind}", f"{tag}$file"),
        (
            "turn each hyphen into an underscore",
            lambda s: f"{s.replace('-', '_')}.{kind}",
            "${file//-/_}",
        ),
        ("change its extension to .old", lambda s: f"{s}.old", "${file%.*}.old"),
        ("write all of its name in capitals", lambda s: f"{s}.{kind}".upper(), "${file^^}"),
    ]
    rule, new_name, in_bash = dice.choice(rules)
    moves = {f"{stem}.{kind}": new_name(stem) for stem in stems}
    instruction = dice.pick(
        f"Rename every .{kind} file in {{}}: {rule}. Do not rename the other files.",
        f"For each .{kind} file in {{}}, and no other, {rule}.",
    )
    names = [*moves, *(f"{stem}.{other}" for stem in _stems(dice, 5, 10))]
    script = f'for file in *.{kind}; do mv "$file" "{in_bash}"; done'
    return _draft(dice, instruction, _memos(dice, names), {"files_renamed": moves}, script)


def old_versions(dice: Dice) -> Draft:
    mark = dice.pick("v", "rev", "draft")
    versions = {stem: sorted(dice.some(range(1, 15), 2, 5)) for stem in _stems(dice, 6, 12)}
    names = {stem: [f"{stem}_{mark}{n}.txt" for n in numbers] for stem, numbers in versions.items()}
    moves = {name: name if name == g[-1] else None for g in names.values() for name in g}
    instruction = dice.pick(
        f"The documents in {{}} come in versions, numbered like _{mark}2. Keep only the highest "
        "version of each, and delete the rest.",
        f"Delete the outdated files in {{}}: those for which a file of the same name has a higher "
        f"_{mark} number.",
    )
    script = "ls | sort -rV | awk -F _ 'seen[$1]++' | xargs rm"
    texts = _memos(dice, [name for group in names.values() for name in group])
    return _draft(dice, instruction, texts, {"old_versions_deleted": moves}, script)


def duplicates(dice: Dice) -> Draft:
    names = [f"{stem}.txt" for stem in _stems(dice, 24, 40)]
    pool = [dice.memo() for _ in range(len(names) // 2)]
    texts = {name: dice.choice(pool) for name in names}
    end, flag = dice.pick(("first", ""), ("last", " -r"))
    kept = {texts[name]: name for name in sorted(names, reverse=end == "first")}
    instruction = dice.pick(
        f"Some files in {{}} have the same content. Of each such group, keep the one whose name "
        f"comes {end} in the alphabet, and delete the others.",
        f"Remove the duplicates from {{}}. Where files are identical, only the alphabetically "
        f"{end} should remain.",
    )
    script = f"ls{flag} | xargs sha256sum | awk 'seen[$1]++ {{ print $2 }}' | xargs rm"
    moves = {name: name if name in kept.values() else None for name in names}
    return _draft(dice, instruction, texts, {"duplicates_deleted": moves}, script)


def _stems(dice: Dice, least: int, most: int) -> list[str]:
    """Distinct file stems, which sort the same in any locale."""
    numbers = dice.some(range(100, 1000), least, most)
    return [f"{dice.choice(TOPICS)}-{dice.choice(PLACES).lower()}-{n}" for n in numbers]


def _memos(dice: Dice, names: list[str]) -> dict[str, str]:
    return {name: dice.memo() for name in names}


def _draft(
    dice: Dice, instruction: str, texts: Mapping[str, str], goals: Mapping[str, Moves], script: str
) -> Draft:
    folder = dice.folder()
    start = {f"{folder}/{name}": texts[name] for name in sorted(texts)}
    outcomes = {
        goal: {f"{folder}/{old}": None for old in moves}
        | {f"{folder}/{new}": texts[old] for old, new in moves.items() if new}
        for goal, moves in goals.items()
    }
    touched = {path for outcome in outcomes.values() for path in outcome}
    return Draft(
        instruction=instruction.format(f"~/{folder}"),
        files=start | dice.bystanders(),
        changes=touched & start.keys(),
        opens=[folder],
        goals={goal: files.hold(outcome) for goal, outcome in outcomes.items()},
        guards={"no_stray_files": files.no_strays(folder, sorted({*start, *touched}))},
        solutions={
            "cli": [
                bash("See what is there.", f"ls {folder} | head -n 20"),
                bash("Apply the rule to every file.", f"cd {folder}\n{script}"),
            ]
        },
    )


FAMILY = Family(
    name="folders",
    split="train",
    suits="shell",
    application="os",
    kinds=[by_type, by_date, by_content, rename, old_versions, duplicates],
)
