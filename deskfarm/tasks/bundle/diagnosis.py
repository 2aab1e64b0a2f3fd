"""Whose fault a bundle's failed grade or low score is, from what `witness` saw. No I/O."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from pydantic import Field

from deskfarm.core.actions import Completed
from deskfarm.core.errors import GraderFailed, GraderUnavailable
from deskfarm.core.model import Model
from deskfarm.core.task import Task
from deskfarm.tasks import crashes
from deskfarm.tasks.crashes import GraderCrashed

_CATCHES = {
    "module": {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"},
    "program": {"FileNotFoundError", "OSError", "IOError", "Exception", "BaseException"},
}
_PLACES_OF_WORK = ("home", "tmp", "etc", "var", "run", "usr", "root", "proc", "dev", "mnt", "media")
_ASKS_FOR_A_PROGRAM = re.compile(
    r"install|command|program|script|executable|binary|launcher|link|tool|\bbin\b|\bpath\b",
    re.IGNORECASE,
)
_ENDS = {"exit", "_exit", "quit", "SystemExit"}
_ONLY_TELLS = re.compile(
    r"print.*|log.*|.*fail.*|format.*|str|repr|type|float|min|max|round|append|write|flush|debug"
    r"|info|warn.*|error|exception|report|.*Error"
)
"""Calls that only record or print a failure."""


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

    def of_crash(self) -> type[GraderFailed]:
        """For a grader that ended with no valid reward, and lacked nothing."""
        crash = self.testimony.crash
        if crash is None:
            # It met something that it did not expect, said so, and left before its reward.
            has_left_early = self.testimony.looks > 0 and self.has_written("REWARD:")
            return GraderCrashed if has_left_early else GraderFailed
        kinds = set(crash.kinds)
        if crash.in_agents_code or self._is_agents_import(crash):
            return GraderCrashed
        if crash.is_own_file and self._is_own_defect(crash):
            return GraderUnavailable
        if "NameError" in kinds and self._assigns(crash.message):
            return GraderCrashed if crash.looked else GraderFailed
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
        return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", self.task.instruction))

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
        # A name that the author never wrote came from the agent's output, as in a pickle.
        if absence.was_removed or not self.has_written(name.partition(".")[0]):
            return True
        if absence.kind == "program":
            is_systems = bool(re.fullmatch(r"((/usr)?/s?bin/)?[^/]+", absence.name))
            wants_one = bool(_ASKS_FOR_A_PROGRAM.search(self.task.instruction))
            return not is_systems or (wants_one and self._is_named(name))
        if (is_asked_for := name.lower() in to_install(self.task)) or not absence.searched_desktop:
            return is_asked_for
        is_a_file = self.has_written(f"{name}.py") or self.has_written(f"{name}/")
        return self._is_named(name) or is_a_file or f"{name}.py" in str(self.task.definition)

    def _was_needed(self, absence: Absence, output: str, score: float | None) -> bool:
        """Graders also try for what is optional, and then do the same work in another way."""
        name = absence.name.partition(".")[0] if absence.kind == "module" else absence.name
        crash = self.testimony.crash
        named = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        if crash and named.search(crash.message):
            return True
        caught = self._catcher(absence)
        if caught is None and absence.kind == "program":
            return True  # A shell only says that it found none.
        if caught and _gives_up(*caught):
            return True
        has_stopped = self.testimony.looks == absence.looks and not score
        return has_stopped and bool(named.search(output) or not self.testimony.looks)

    def _catcher(self, absence: Absence) -> tuple[ast.Try, ast.ExceptHandler] | None:
        for file, line in absence.callers:
            around = [
                node
                for node in self._nodes(file)
                if isinstance(node, ast.Try)
                and node.lineno <= line <= (node.body[-1].end_lineno or 0)
            ]
            for node in sorted(around, key=lambda node: -node.lineno):
                for handler in node.handlers:
                    if not handler.type or _names_in(handler.type) & _CATCHES[absence.kind]:
                        return node, handler
        return None

    def _assigns(self, message: str) -> bool:
        """A variable that is set only for some outputs, unlike one that is misspelt."""
        return any(
            isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            and f"'{node.id}'" in message.partition(". Did you mean")[0]
            for file in self.files
            if file.endswith(".py")
            for node in self._nodes(file)
        )  # fmt: skip

    def _nodes(self, file: str) -> Iterator[ast.AST]:
        with suppress(SyntaxError, ValueError, RecursionError, KeyError):
            yield from ast.walk(ast.parse(self.files[file]))


def _gives_up(attempt: ast.Try, handler: ast.ExceptHandler) -> bool:
    """Whether grading ends or is skipped, with nothing done in its place."""
    nodes = [node for statement in handler.body for node in ast.walk(statement)]
    calls = {_called(node) for node in nodes if isinstance(node, ast.Call)}
    texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    if calls & _ENDS or any("REWARD" in text for text in texts):
        return True
    if any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes):
        return False
    if not all(_ONLY_TELLS.fullmatch(call) for call in calls):
        return False
    works = any(isinstance(n, ast.Call) for part in attempt.body for n in ast.walk(part))
    leaves = any(isinstance(node, ast.Return | ast.Raise) for node in nodes)
    return works or leaves or bool(attempt.orelse)


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
