"""Questions about a log too long to read, each answered in a new file."""

from collections import Counter
from dataclasses import dataclass

from deskfarm.tasks.families.calls import Call, files
from deskfarm.tasks.families.dice import GIVEN, Dice, lines, words
from deskfarm.tasks.families.family import Draft, Family
from deskfarm.tasks.families.solution_steps import bash

_SUBJECTS = (
    ("server", "level", "INFO WARN ERROR DEBUG", "service", "auth billing mail search sync", "ms"),
    ("requests", "method", "GET POST PUT DELETE", "page", "cart help home login shop", "bytes"),
    ("printing", "result", "DONE JAMMED HELD LOST", "printer", "attic hall lab lobby", "pages"),
    ("calls", "outcome", "TAKEN MISSED BUSY PASSED", "line", "claims orders press repairs", "secs"),
)


@dataclass(frozen=True)
class Entry:
    time: str
    mark: str
    source: str
    user: str
    amount: int


@dataclass(frozen=True)
class Log:
    path: str
    mark: str
    """This and the next two are what the log calls those parts of an entry."""
    source: str
    unit: str
    entries: list[Entry]

    def line(self, entry: Entry) -> str:
        parts = f"{self.source}={entry.source} user={entry.user} {self.unit}={entry.amount}"
        return f"{entry.time} {entry.mark} {parts}"


def count(dice: Dice) -> Draft:
    log, out = _log(dice)
    like = dice.choice(log.entries)
    found = sum((e.mark, e.source) == (like.mark, like.source) for e in log.entries)
    which = f"have the {log.mark} {like.mark} and the {log.source} {like.source}"
    instruction = dice.pick(
        f"How many entries in ~/{log.path} {which}? Write only the number to ~/{out}.",
        f"Count the lines of ~/{log.path} that {which}, and save just that number as ~/{out}.",
    )
    command = f"grep -c ' {like.mark} {log.source}={like.source} ' {log.path} > {out}"
    return _draft(dice, log, instruction, files.hold({out: str(found)}), command)


def extract(dice: Dice) -> Draft:
    log, out = _log(dice)
    like = dice.choice(log.entries)
    hour = like.time[11:13]
    found = [log.line(e) for e in log.entries if e.mark == like.mark and e.time[11:13] >= hour]
    instruction = dice.pick(
        f"Copy the {like.mark} lines of ~/{log.path} from {hour}:00 onwards to ~/{out}, in order.",
        f"Make ~/{out} from ~/{log.path}: only the lines whose {log.mark} is {like.mark} and whose "
        f"time is {hour}:00 or later, unchanged.",
    )
    command = f"""awk '$3 == "{like.mark}" && $2 >= "{hour}:00"' {log.path} > {out}"""
    return _draft(dice, log, instruction, files.hold({out: lines(found)}), command)


def users(dice: Dice) -> Draft:
    log, out = _log(dice)
    like = dice.choice(log.entries)
    found = {e.user for e in log.entries if (e.mark, e.source) == (like.mark, like.source)}
    which = f"any {like.mark} entry for the {log.source} {like.source} in ~/{log.path}"
    instruction = dice.pick(
        f"List the users who have {which}. Put their names in ~/{out}, each once, one on a line.",
        f"Who has {which}? Save the user names to ~/{out}: one a line, with no repeats.",
    )
    command = (
        f"grep ' {like.mark} {log.source}={like.source} ' {log.path} | cut -d ' ' -f 5 | "
        f"cut -d = -f 2 | sort -u > {out}"
    )
    return _draft(dice, log, instruction, files.hold_in_any_order(out, sorted(found)), command)


def total(dice: Dice) -> Draft:
    log, out = _log(dice)
    user = dice.choice(log.entries).user
    found = sum(entry.amount for entry in log.entries if entry.user == user)
    instruction = dice.pick(
        f"Add up the {log.unit} of the user {user} in ~/{log.path}. Write only the sum to ~/{out}.",
        f"What is the total of {log.unit} for user={user} in ~/{log.path}? I want the bare number "
        f"in ~/{out}.",
    )
    command = f"awk -F = '/user={user} / {{ sum += $NF }} END {{ print sum }}' {log.path} > {out}"
    return _draft(dice, log, instruction, files.hold({out: str(found)}), command)


def busiest(dice: Dice) -> Draft:
    log, out = _log(dice)
    mark = dice.choice(log.entries).mark
    tally = Counter(entry.user for entry in log.entries if entry.mark == mark).most_common(2)
    if len(tally) < 2 or tally[0][1] == tally[1][1]:
        return busiest(dice)
    instruction = dice.pick(
        f"Which user has the most {mark} entries in ~/{log.path}? Write only the name to ~/{out}.",
        f"Find who appears most often on the {mark} lines of ~/{log.path}, and save just their "
        f"user name in ~/{out}.",
    )
    command = (
        f"grep ' {mark} ' {log.path} | cut -d ' ' -f 5 | sort | uniq -c | sort -n | tail -n 1 | "
        f"cut -d = -f 2 > {out}"
    )
    return _draft(dice, log, instruction, files.hold({out: tally[0][0]}), command)


def _log(dice: Dice) -> tuple[Log, str]:
    """A log, and the path for the answer."""
    topic, mark, marks, source, sources, unit = dice.choice(_SUBJECTS)
    day, people, size = dice.day(), dice.sample(GIVEN, 14), dice.randint(150, 300)
    seconds = sorted(dice.sample(range(7 * 3600, 19 * 3600), size))
    entries = map(
        Entry,
        (f"{day} {s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds),
        dice.choices(words(marks), [4, 3, 2, 1], k=size),
        dice.choices(words(sources), k=size),
        dice.choices([name.lower() for name in people], k=size),
        dice.choices(range(1, 900), k=size),
    )
    out = dice.document(dice.pick("answer", "finding", "result"), "txt")
    return Log(dice.document(topic, "log"), mark, source, unit, list(entries)), out


def _draft(dice: Dice, log: Log, instruction: str, goal: Call, command: str) -> Draft:
    look = bash("See the log's format.", f"head -n 5 {log.path}")
    return Draft(
        instruction=instruction,
        files={log.path: lines([log.line(entry) for entry in log.entries])} | dice.bystanders(),
        goals={"answered": goal},
        solutions={"cli": [look, bash("Work out the answer, and save it.", command)]},
    )


FAMILY = Family(
    name="logs",
    split="validation",
    suits="shell",
    application="os",
    kinds=[count, extract, users, total, busiest],
)
