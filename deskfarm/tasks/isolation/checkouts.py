"""Formats whose tasks are set up and graded by a package in the operator's checkout."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from deskfarm.core.errors import BadInput, GraderUnavailable
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.runtime.packages import Finding, Say
from deskfarm.tasks.base import Bench, Format, Harness
from deskfarm.tasks.isolation import grader_venv
from deskfarm.tasks.isolation.confinement import Program, probe
from deskfarm.tasks.isolation.grader_venv import GraderVenv
from deskfarm.tasks.needs import name_some

_DEFINITION = re.compile(r"^[ \t]*def (\w+)\(", re.MULTILINE)


class CheckoutFormat(Format):
    title: ClassVar[str]

    @abstractmethod
    def program(self, package: Path, installed: GraderVenv) -> Program: ...

    @abstractmethod
    def find_ungradable(
        self, tasks: Sequence[Task], program: Program
    ) -> Iterator[tuple[Task, str]]:
        """Each task that could never be graded here, and why. This reads code, and runs none."""

    @abstractmethod
    def harness_on(self, bench: Bench, program: Program) -> Harness: ...

    def check(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> list[str]:
        probe(program := self._find(settings), settings)
        problems = list(self.find_ungradable(tasks, program))
        ungradable = defaultdict(list)
        for task, why in problems:
            ungradable[why].append(task)
        if len({task.id for task, _ in problems}) == len(tasks):
            raise BadInput(
                "\n".join(f"{name_some(some)}: {why}" for why, some in ungradable.items())
            )
        return [f"{name_some(some)}: will fail, as {why}" for why, some in ungradable.items()]

    def harness(self, bench: Bench) -> Harness:
        try:
            program = self._find(bench.settings)
        except BadInput as error:
            raise GraderUnavailable(str(error)) from error
        for _, why in self.find_ungradable([bench.task], program):
            raise GraderUnavailable(why)
        return self.harness_on(bench, program)

    def prepare(self, image: str, settings: Settings, say: Say) -> None:
        if image == self.name:
            grader_venv.build(settings, say)

    def findings(self, settings: Settings) -> list[Finding]:
        if self.name not in settings.checkouts:
            return []
        subject = f"{self.title}'s code"
        try:
            probe(self._find(settings), settings)
        except BadInput as error:
            return [Finding(subject, False, str(error), required=False)]
        return [Finding(subject, True, str(settings.checkouts[self.name]), required=False)]

    def _find(self, settings: Settings) -> Program:
        if (root := settings.checkouts.get(self.name)) is None:
            raise BadInput(
                f"{self.title}'s tasks run on your checkout of it, and the farm has none: run "
                f"`deskfarm import {self.name} --checkout DIR`, or name it in DESKFARM_CHECKOUTS"
            )
        [package] = self.code
        if not (root / package).is_dir():
            raise BadInput(f"DESKFARM_CHECKOUTS: {root} has no {package}: is it {self.title}?")
        return self.program(root / package, grader_venv.require(settings, self.name))


def functions_in(code: Path) -> frozenset[str]:
    """The names of the functions and methods in a module, or in those under a folder."""
    modules = [code] if code.is_file() else code.rglob("*.py")
    sources = (path.read_text(errors="replace") for path in modules)
    return frozenset(name for source in sources for name in _DEFINITION.findall(source))
