"""Deciding whose fault a bundle's failed grade or low score is, from the grader's trace. No I/O."""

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
from deskfarm.tasks import grader_crashes
from deskfarm.tasks.formats.bundle.grader_source import GraderSource
from deskfarm.tasks.grader_crashes import GraderCrashed

_CATCHES = {
    "module": {"ImportError", "ModuleNotFoundError"},
    "program": {"FileNotFoundError", "OSError", "IOError"},
}
_WORK_FOLDERS = ("home", "tmp", "etc", "var", "run", "usr", "root", "proc", "dev", "mnt", "media")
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


class MissingDependency(Model):
    """A module or a program that the grader itself tried to use, and the desktop lacks."""

    kind: Literal["module", "program"]
    name: str
    callers: list[tuple[str, int]]
    """The grader's files and lines that were running, innermost first."""
    accesses: int = 0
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


class Crash(grader_crashes.Crash):
    in_agents_code: bool = False
    file: str = ""
    """The file that the exception names."""
    is_own_file: bool = False


class Trace(Model):
    """What the tracer saw while the grader ran."""

    accesses: int = 0
    """How often the grader accessed the desktop's files, programs or ports."""
    missing: list[MissingDependency] = Field(default_factory=list)
    crash: Crash | None = None
    oversized_file: str | None = None
    """A file that the grader read, and that was too large to copy to its root in a pod."""


def extract_trace(done: Completed, marker: str) -> tuple[Completed, Trace]:
    """Split the result into what the grader itself printed, and the tracer's last report."""
    # The marker is new for each grade, so a pattern would have to be compiled each time.
    trace, (stderr, found, rest) = Trace(), done.stderr.partition(marker)
    while found:
        report, _, rest = rest.partition("\n")
        with suppress(ValueError):  # Long output is cut, perhaps within a report.
            trace = Trace.model_validate(json.loads(report))
        printed, found, rest = rest.partition(marker)
        stderr += printed
    return done.model_copy(update={"stderr": stderr}), trace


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
    trace: Trace

    def missing_dependency(self, output: str, score: float | None) -> str | None:
        """The dependency that the grader needed and lacked. `score` is None if it gave none."""
        for missing in self.trace.missing:
            if not self._is_agents_to_make(missing) and self._was_needed(missing, output, score):
                return f"the {missing.kind} {missing.name}"
        return None

    def misspelling(self, output: str) -> str | None:
        """An undefined name that the grader used, even if it caught the `NameError`."""
        return next(filter(self._source.misspells, _UNDEFINED.findall(output)), None)

    def blame_crash(self) -> type[GraderFailed]:
        """The error for a grader that lacked no dependency, but gave no valid reward."""
        crash = self.trace.crash
        if crash is None and not self.author_wrote("REWARD"):
            return GraderUnavailable
        if crash is None:
            # It met something that it did not expect, said so, and left before its reward.
            return GraderCrashed if self.trace.accesses else GraderFailed
        kinds = set(crash.kinds)
        if crash.in_agents_code or self._is_agents_import(crash) or self._was_removed(crash):
            return GraderCrashed
        if crash.is_own_file and self._is_own_defect(crash):
            return GraderUnavailable
        if "NameError" in kinds and any(
            map(self._source.assigns, _UNDEFINED.findall(crash.message))
        ):
            return GraderCrashed if crash.looked else GraderFailed
        if self._is_grader_bug(crash):
            return GraderUnavailable
        if self._is_about_the_output(crash):
            return GraderCrashed
        if "FileNotFoundError" in kinds and self._is_asset(PurePosixPath(crash.file)):
            # The agent may have deleted one that the set-up made.
            name = PurePosixPath(crash.file).name
            mentions = sum(name.encode(errors="replace") in data for data in self.files.values())
            is_made = mentions > 1 or name in str(self.task.definition)
            return GraderFailed if is_made else GraderUnavailable
        return grader_crashes.blame(crash)

    def author_wrote(self, text: str) -> bool:
        """Whether the task's author wrote this, rather than the agent."""
        return any(text.encode(errors="replace") in data for data in self.files.values())

    @cached_property
    def _source(self) -> GraderSource:
        return GraderSource(self.files)

    def _was_removed(self, crash: Crash) -> bool:
        """Whether it could not start a program that the agent has deleted."""
        removed = {PurePosixPath(a.name).name for a in self.trace.missing if a.was_removed}
        return PurePosixPath(crash.file).name in removed

    def _is_grader_bug(self, crash: Crash) -> bool:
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
        if grader_crashes.is_wrong_call(crash):
            return not self._source.may_load_code
        return self._source.always_raises(crash.line)

    def _is_about_the_output(self, crash: Crash) -> bool:
        """Whether the agent's output explains a crash that would be unclear in a benchmark."""
        if "FileNotFoundError" in crash.kinds:
            return bool(crash.file) and self._is_named(PurePosixPath(crash.file).name)
        if "KeyError" in crash.kinds:  # It is handed no settings, so a `config` is the agent's.
            return crash.looked and not grader_crashes.is_reference(crash.line)
        return crash.looked and grader_crashes.is_wrong_call(crash)

    def _is_own_defect(self, crash: Crash) -> bool:
        """Whether a crash over a file in the grader's own folder is the author's mistake."""
        if "SyntaxError" in crash.kinds:
            return not crash.line or "import" in crash.line
        name = PurePosixPath(crash.file).name
        return self.author_wrote(name) and name not in (a.name for a in self.trace.missing)

    def _is_asset(self, path: PurePosixPath) -> bool:
        """A file of the grader's, by its name or its place, that the agent was not told to make."""
        if not path.name or self._is_named(path.name) or self._is_named(str(path.parent)):
            return False
        is_apart = path.is_absolute() and path.parts[1] not in _WORK_FOLDERS
        return self.author_wrote(path.name) and (is_apart or grader_crashes.is_reference(path.name))

    def _is_named(self, name: str) -> bool:
        return bool(re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", self.task.instruction))

    def _is_agents_import(self, crash: Crash) -> bool:
        """A module that is not found, and was not lacking, is one of the agent's."""
        not_found = re.match(r"No module named '([^'.]+)", crash.message)
        absent = {a.name: a for a in self.trace.missing}
        if not not_found or "ModuleNotFoundError" not in crash.kinds:
            return False
        if missing := absent.get(not_found[1]):
            return self._is_agents_to_make(missing)
        return self._is_named(not_found[1]) and "." in crash.message

    def _is_agents_to_make(self, missing: MissingDependency) -> bool:
        name = PurePosixPath(missing.name).name
        if missing.by_library:
            return False
        if missing.was_probed and to_install(self.task):
            return True  # It is how a grader tests that a program was installed, by any name.
        # A name that the author never wrote came from the agent's output, as in a pickle.
        if missing.was_removed or not self.author_wrote(name.partition(".")[0]):
            return True
        if missing.kind == "program":
            is_systems = bool(re.fullmatch(r"((/usr)?/s?bin/)?[^/]+", missing.name))
            wants_one = bool(_ASKS_FOR_A_PROGRAM.search(self.task.instruction))
            return not is_systems or (wants_one and self._is_named(name))
        if missing.in_child and to_install(self.task):
            return True  # It is how a grader tests that a package was installed.
        if (is_asked_for := name.lower() in to_install(self.task)) or not missing.searched_desktop:
            return is_asked_for
        is_a_file = self.author_wrote(f"{name}.py") or self.author_wrote(f"{name}/")
        return self._is_named(name) or is_a_file or f"{name}.py" in str(self.task.definition)

    def _was_needed(self, missing: MissingDependency, output: str, score: float | None) -> bool:
        """Whether the grader needed it. Graders also try optional ones, and have a fallback."""
        name = missing.name.partition(".")[0] if missing.kind == "module" else missing.name
        crash = self.trace.crash
        named = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        if missing.in_child or (crash and named.search(crash.message)):
            return True
        if missing.by_library:
            return bool(re.search(rf"(?i)(module|dependency|install).*{named.pattern}", output))
        if missing.was_probed:
            return self.trace.accesses == missing.accesses and not self._is_named(name)
        gives_up = self._source.gives_up(missing.callers, _CATCHES[missing.kind])
        # A shell only says that it found no such program.
        if gives_up or (gives_up is None and missing.kind == "program"):
            return True
        has_stopped = self.trace.accesses == missing.accesses and not score
        return has_stopped and bool(named.search(output) or not self.trace.accesses)
