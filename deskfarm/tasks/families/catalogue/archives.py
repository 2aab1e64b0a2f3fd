"""Packing, unpacking and permissions. With only the screen, the way is to type in a terminal."""

from deskfarm.tasks.families.calls import archives, files
from deskfarm.tasks.families.dice import PROJECTS, TOPICS, Dice
from deskfarm.tasks.families.family import Draft, Family
from deskfarm.tasks.families.solution_steps import one_command

_TYPES = ("txt", "csv", "md", "log")


def pack(dice: Dice) -> Draft:
    folder, archive, (kind, other) = dice.folder(), _archive(dice), dice.sample(_TYPES, 2)
    wanted = _papers(dice, kind)
    packer = "python3 -m zipfile -c" if archive.endswith(".zip") else "tar -czf"
    return Draft(
        instruction=dice.pick(
            f"Pack the .{kind} files of ~/{folder} into ~/{archive}, with no folders inside the "
            "archive. Keep the originals.",
            f"I need ~/{archive} to hold a copy of just the .{kind} files from ~/{folder}, at the "
            "archive's top level.",
        ),
        files=_inside(folder, wanted | _papers(dice, other)) | dice.bystanders(),
        goals={"archive_made": archives.holds(archive, wanted)},
        solutions=one_command("Pack the files.", f"cd {folder} && {packer} ~/{archive} *.{kind}"),
    )


def unpack(dice: Dice) -> Draft:
    folder, archive, sub = dice.folder(), _archive(dice), dice.choice(PROJECTS)
    members = _papers(dice, "txt") | _inside(sub, _papers(dice, "csv"))
    command = f"mkdir {folder} && tar -xzf {archive} -C {folder}"
    if archive.endswith(".zip"):
        command = f"python3 -m zipfile -e {archive} {folder}"
    return Draft(
        instruction=dice.pick(
            f"Extract ~/{archive} into a new folder, ~/{folder}, and keep the archive.",
            f"Unpack everything in ~/{archive} to ~/{folder}, subfolders included. Don't delete "
            "the archive.",
        ),
        files=dice.bystanders(),
        start=[archives.write(archive, members)],
        goals={"unpacked": files.hold(_inside(folder, members))},
        guards={
            "archive_kept": archives.holds(archive, members),
            "no_stray_files": files.no_strays(folder, list(_inside(folder, members))),
        },
        solutions=one_command("Unpack the archive.", command),
    )


def restore(dice: Dice) -> Draft:
    folder, archive = dice.folder(), _archive(dice, "tar.gz")
    backup = _papers(dice, dice.choice(_TYPES))
    name = dice.choice(list(backup))
    path = f"{folder}/{name}"
    return Draft(
        instruction=dice.pick(
            f"I spoilt {name} in ~/{folder}. Restore it from the backup ~/{archive}, but no other "
            "file: those have newer work in them.",
            f"Replace ~/{path} with the copy in ~/{archive}. The other files in its folder must "
            "stay as they are.",
        ),
        files=_inside(folder, {name: dice.memo() for name in backup}) | dice.bystanders(),
        changes=[path],
        start=[archives.write(archive, backup)],
        goals={"restored": files.hold({path: backup[name]})},
        guards={"archive_kept": archives.holds(archive, backup)},
        solutions=one_command("Extract the one file.", f"tar -xzf {archive} -C {folder} {name}"),
    )


def compress(dice: Dice) -> Draft:
    folder, topic, year = dice.folder(), dice.choice(TOPICS), dice.randint(2021, 2024)
    logs = {
        f"{folder}/{topic}-{y}-{month:02}.log": dice.memo()
        for y in range(year - 1, year + 2)
        for month in dice.some(range(1, 13), 3, 8)
    }
    old = {path: text for path, text in logs.items() if f"-{year}-" in path}
    return Draft(
        instruction=dice.pick(
            f"In ~/{folder}, replace each log from {year} with a gzipped file, NAME.log.gz. Leave "
            "the other years alone.",
            f"Save space in ~/{folder}: gzip the {year} logs one by one, keeping no plain copy.",
        ),
        files=logs | dice.bystanders(),
        changes=old,
        goals={"compressed": archives.gzipped(old)},
        solutions=one_command("Compress that year's logs.", f"gzip {folder}/*-{year}-*.log"),
    )


def permissions(dice: Dice) -> Draft:
    folder = dice.folder()
    kind, mode, rule = dice.pick(
        ("sh", "755", "executable by everyone"),
        ("sh", "744", "executable by me only"),
        ("key", "600", "readable and writable by me, and closed to everyone else"),
        ("csv", "444", "read-only for everyone"),
        ("md", "664", "writable by my group too"),
    )
    chosen, others = (_inside(folder, _papers(dice, k)) for k in (kind, "txt"))
    return Draft(
        instruction=dice.pick(
            f"Make the .{kind} files in ~/{folder} {rule}. Change no other permission.",
            f"The .{kind} files in ~/{folder}, and only those, should be {rule}. Please fix that.",
        ),
        files=chosen | others | dice.bystanders(),
        start=[files.set_modes(dict.fromkeys(chosen | others, "644"))],
        goals={"modes_set": files.have_modes(dict.fromkeys(chosen, mode))},
        guards={"other_modes_unchanged": files.have_modes(dict.fromkeys(others, "644"))},
        solutions=one_command("Set the permissions.", f"chmod {mode} {folder}/*.{kind}"),
    )


def _archive(dice: Dice, kind: str | None = None) -> str:
    return f"Downloads/{dice.choice(TOPICS)}-{dice.day()}.{kind or dice.pick('zip', 'tar.gz')}"


def _papers(dice: Dice, kind: str) -> dict[str, str]:
    return {f"{topic}.{kind}": dice.memo() for topic in dice.some(TOPICS, 4, 9)}


def _inside(folder: str, texts: dict[str, str]) -> dict[str, str]:
    return {f"{folder}/{name}": text for name, text in texts.items()}


FAMILY = Family(
    name="archives",
    split="train",
    suits="shell",
    application="os",
    kinds=[pack, unpack, restore, compress, permissions],
)
