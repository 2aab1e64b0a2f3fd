"""Whose fault a bundle's failed grade or low score is, from what `witness` saw. No I/O."""

import difflib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from pydantic import Field

from deskfarm.core.actions import Completed
from deskfarm.core.errors import GraderFailed, GraderUnavailable
from deskfarm.core.model import Model
from deskfarm.core.task import Task
from deskfarm.tasks import crashes
from deskfarm.tasks.crashes import GraderCrashed
from deskfarm.tasks.formats.bundle.source import Source

_CATCHES = {
    "module": {"ImportError", "ModuleNotFoundError"},
    "program": {"FileNotFoundError", "OSError", "IOError"},
}
_PLACES_OF_WORK = ("home", "tmp", "etc", "var", "run", "usr", "root", "proc", "dev", "mnt", "media")
_ASKS_FOR_A_PROGRAM = re.compile(
    r"install|command|program|script|executable|binary|launcher|link|tool|\bbin\b|\bpath\b",
    re.IGNORECASE,
)
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_PLAIN_TYPES = (str, bytes, int, float, list, tuple, dict, set)
_NEVER_RIGHT = {
    "ZeroDivisionError": r"[/%] *0(\.0*)?(?![\w.])",
    "KeyError": r"\benviron\[",
    "TypeError": r"""REWARD: *["'] *\+ *\w+\)""",
    "error": r"""\bre\.\w+\(r?(["'])[^"']*\1 *[,)]""",
}
"""By an exception's class, the lines that raise it whatever the agent has left."""


class Absence(Model):
    """Something that the grader itself asked for, and the desktop does not have."""

    kind: Literal["module", "program"]
    name: str
    callers: list[tuple[str, int]]
    """The grader's files and lines that were running, innermost first."""
    looks: int = 0
    searched_desktop: bool = False
    """Whether the grader had put a folder of the desktop on its module path."""
    was_removed: bool = False
    """Whether the image has it, and the agent deleted it."""
    in_child: bool = False
    """Whether it is a module of another Python process, which the grader started."""
    by_library: bool = False
    """Whether it is a module that a library imports only when one of its functions is called."""
    was_probed: bool = False
    """Whether it is a program that the grader looked for, and did not try to run."""


class Crash(crashes.Crash):
    in_agents_code: bool = False
    file: str = ""
    """The file that the exception names."""
    is_own_file: bool = False


class Testimony(Model):
    looks: int = 0
    """How often the grader turned to the desktop's files, programs or ports."""
    absent: list[Absence] = Field(default_factory=list)
    crash: Crash | None = None
    hollow_file: str | None = None
    """One that it read, and whose content was too large to cross to it in a pod."""


def take_testimony(done: Completed, mark: str) -> tuple[Completed, Testimony]:
    """What the grader itself printed, and the witness's last report."""
    reports = re.compile(f"{mark}(.*)\n?")
    testimony = Testimony()
    for report in reports.findall(done.stderr):
        with suppress(ValueError):  # Long output is cut, perhaps within a report.
            testimony = Testimony.model_validate(json.loads(report))
    return done.model_copy(update={"stderr": reports.sub("", done.stderr)}), testimony


def to_install(task: Task) -> list[str]:
    """If the task is to install something, each word that may be a module's name."""
    words = re.findall(r"[\w-]+", task.instruction.lower())
    names = {name for word in words for name in (word.replace("-", "_"), *word.split("-"))}
    names |= {name.removeprefix("py") for name in names}
    return sorted(names) if {"install", "pip", "pip3"} & names else []


@dataclass(frozen=True)
class Diagnosis:
    task: Task
    files: Mapping[str, bytes]
    """The grader, and what lies beside it."""
    testimony: Testimony

    def lack(self, output: str, score: float | None) -> str | None:
        """What the grader had to do without. `score` is None if it gave none."""
        for absence in self.testimony.absent:
            if not self._is_agents_to_make(absence) and self._was_needed(absence, output, score):
                return f"the {absence.kind} {absence.name}"
        return None

    def misspelling(self, output: str) -> str | None:
        """A name that the grader stumbled over, though it may have caught that error."""
        return next(filter(self._source.misspells, _UNDEFINED.findall(output)), None)

    def of_crash(self) -> type[GraderFailed]:
        """For a grader that ended with no valid reward, and lacked nothing."""
        crash = self.testimony.crash
        if crash is None and not self.has_written("REWARD"):
            return GraderUnavailable
        if crash is None:
            # It met something that it did not expect, said so, and left before its reward.
            return GraderCrashed if self.testimony.looks else GraderFailed
        kinds = set(crash.kinds)
        if crash.in_agents_code or self._is_agents_import(crash) or self._was_removed(crash):
            return GraderCrashed
        if crash.is_own_file and self._is_own_defect(crash):
            return GraderUnavailable
        if "NameError" in kinds and any(
            map(self._source.assigns, _UNDEFINED.findall(crash.message))
        ):
            return GraderCrashed if crash.looked else GraderFailed
        if self._is_mistake(crash):
            return GraderUnavailable
        if self._is_over_the_work(crash):
            return GraderCrashed
        if "FileNotFoundError" in kinds and self._is_asset(PurePosixPath(crash.file)):
            # The agent may have deleted one that the set-up made.
            name = PurePosixPath(crash.file).name
            mentions = sum(name.encode(errors="replace") in data for data in self.files.values())
            is_made = mentions > 1 or name in str(self.task.definition)
            return GraderFailed if is_made else GraderUnavailable
        return crashes.blame(crash)

    def has_written(self, text: str) -> bool:
        """Whether the task's author wrote this, rather than the agent."""
        return any(text.encode(errors="replace") in data for data in self.files.values())

    @cached_property
    def _source(self) -> Source:
        return Source(self.files)

    def _was_removed(self, crash: Crash) -> bool:
        """Whether it could not start a program that the agent has deleted."""
        removed = {PurePosixPath(a.name).name for a in self.testimony.absent if a.was_removed}
        return PurePosixPath(crash.file).name in removed

    def _is_mistake(self, crash: Crash) -> bool:
        """Whether no output could have got the grader past that line."""
        if (line := _NEVER_RIGHT.get(crash.kinds[0])) and re.search(line, crash.line):
            return True
        if found := re.match(r"module '([\w.]+)' has no attribute", crash.message):
            return self._source.imports(found[1]) or not self._source.may_load_code
        if found := re.match(r"'(\w+)' object has no attribute '(\w+)'", crash.message):
            methods = {kind.__name__: dir(kind) for kind in _PLAIN_TYPES}
            is_known = any(found[2] in each for each in methods.values())
            similar = difflib.get_close_matches(found[2], methods.get(found[1], []), cutoff=0.85)
            return bool(similar) and not is_known
        if crashes.is_wrong_call(crash):
            return not self._source.may_load_code
        return self._source.always_raises(crash.line)

    def _is_over_the_work(self, crash: Crash) -> bool:
        """Where a bundle's grader differs from a benchmark's, for which these would be unclear."""
        if "FileNotFoundError" in crash.kinds:
            return bool(crash.file) and self._is_named(PurePosixPath(crash.file).name)
        if "KeyError" in crash.kinds:  # It is handed no settings, so a `config` is the agent's.
            return crash.looked and not crashes.is_reference(crash.line)
        return crash.looked and crashes.is_wrong_call(crash)

    def _is_own_defect(self, crash: Crash) -> bool:
        """For a crash over a name in the grader's folder, where any relative name leads."""
        if "SyntaxError" in crash.kinds:
            return not crash.line or "import" in crash.line
        name = PurePosixPath(crash.file).name
        return self.has_written(name) and name not in (a.name for a in self.testimony.absent)

    def _is_asset(self, path: PurePosixPath) -> bool:
        """A file of the grader's, by its name or its place, that the agent was not told to make."""
        if not path.name or self._is_named(path.name) or self._is_named(str(path.parent)):
            return False
        is_apart = path.is_absolute() and path.parts[1] not in _PLACES_OF_WORK
        return self.has_written(path.name) and (is_apart or crashes.is_reference(path.name))

    def _is_named(self, name: str) -> bool:
        return bool(re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", self.task.instruction))

    def _is_agents_import(self, crash: Crash) -> bool:
        """A module that is not found, and was not lacking, is one of the agent's."""
        missing = re.match(r"No module named '([^'.]+)", crash.message)
        absent = {a.name: a for a in self.testimony.absent}
        if not missing or "ModuleNotFoundError" not in crash.kinds:
            return False
        if absence := absent.get(missing[1]):
            return self._is_agents_to_make(absence)
        return self._is_named(missing[1]) and "." in crash.message

    def _is_agents_to_make(self, absence: Absence) -> bool:
        name = PurePosixPath(absence.name).name
        if absence.by_library:
            return False
        if absence.was_probed and to_install(self.task):
            return True  # It is how a grader tests that a program was installed, by any name.
        # A name that the author never wrote came from the agent's output, as in a pickle.
        if absence.was_removed or not self.has_written(name.partition(".")[0]):
            return True
        if absence.kind == "program":
            is_systems = bool(re.fullmatch(r"((/usr)?/s?bin/)?[^/]+", absence.name))
            wants_one = bool(_ASKS_FOR_A_PROGRAM.search(self.task.instruction))
            return not is_systems or (wants_one and self._is_named(name))
        if absence.in_child and to_install(self.task):
            return True  # It is how a grader tests that a package was installed.
        if (is_asked_for := name.lower() in to_install(self.task)) or not absence.searched_desktop:
            return is_asked_for
        is_a_file = self.has_written(f"{name}.py") or self.has_written(f"{name}/")
        return self._is_named(name) or is_a_file or f"{name}.py" in str(self.task.definition)

    def _was_needed(self, absence: Absence, output: str, score: float | None) -> bool:
        """Graders also try for what is optional, and then do the same work in another way."""
        name = absence.name.partition(".")[0] if absence.kind == "module" else absence.name
        crash = self.testimony.crash
        named = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        if absence.in_child or (crash and named.search(crash.message)):
            return True
        if absence.by_library:
            return bool(re.search(rf"(?i)(module|dependency|install).*{named.pattern}", output))
        if absence.was_probed:
            return self.testimony.looks == absence.looks and not self._is_named(name)
        gives_up = self._source.gives_up(absence.callers, _CATCHES[absence.kind])
        # A shell only says that it found no such program.
        if gives_up or (gives_up is None and absence.kind == "program"):
            return True
        has_stopped = self.testimony.looks == absence.looks and not score
        return has_stopped and bool(named.search(output) or not self.testimony.looks)
