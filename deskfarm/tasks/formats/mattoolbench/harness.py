"""One attempt at a MatToolBench task. No process of its code waits while the agent works."""

import posixpath
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from deskfarm.core.errors import FarmFault, GraderUnavailable, SetupFailed
from deskfarm.core.model import Model
from deskfarm.core.task import Ending, Grade
from deskfarm.tasks import isolation
from deskfarm.tasks.base import Bench
from deskfarm.tasks.commands import commands_in
from deskfarm.tasks.formats.mattoolbench.loading import OCR, Definition
from deskfarm.tasks.formats.mattoolbench.program import CACHE, SCREENSHOTS, TASK
from deskfarm.tasks.setup.downloads import DownloadFailed
from deskfarm.tasks.setup.runner import SetupRunner
from deskfarm.tasks.setup.script_cleanup import ScriptCleanup, json_strings


class _Scores(Model):
    score: float
    """The sum of the sub-checks, divided by their number."""
    parts: list[float]


class MatToolBenchHarness:
    def __init__(self, bench: Bench, program: isolation.Program) -> None:
        self._bench = bench
        self._program = program
        self._task = {"id": TASK, "instruction": bench.task.instruction, **bench.task.definition}
        self._printed: dict[str, str] = {}

    def set_up(self) -> str:
        definition, cleanup = self._bench.task.definition, ScriptCleanup(self._bench)
        with self._process(SetupFailed) as process:
            arguments = {"task": self._task}
            self._printed = process.call(
                "set_up", arguments, returns=dict[str, str], failure=SetupFailed
            )
            log = process.take_log()
        for command in commands_in(definition.get("config")):
            cleanup.ran(command)
        return "\n".join([log, *cleanup.remove(json_strings(definition.get("evaluator")))])

    def grade(self, ending: Ending) -> Grade:
        names, reads_screens = self._bench.task.checkpoints, OCR in self._bench.task.needs
        with self._process(GraderUnavailable) as process:
            for number, screen in enumerate(self._screens(ending) if reads_screens else ()):
                process.put(f"{SCREENSHOTS}/screenshot-step_{number}.png", screen)
            arguments = {"task": self._task, "gave_up": ending.gave_up, "ocr": reads_screens}
            scores = process.call("grade", arguments, returns=_Scores)
            score = process.checked_score(scores.score)
            passed = {name for name, part in zip(names, scores.parts, strict=False) if part >= 1}
            checkpoints = {name: name in passed for name in names}
            return Grade(score=score, checkpoints=checkpoints, output=process.take_log())

    def _screens(self, ending: Ending) -> Iterator[bytes]:
        """Upstream always has a first and a last, even of an agent that sees no screen."""
        yield from map(self._bench.blobs.get, ending.screenshots)
        for _ in range(len(ending.screenshots), 2):
            yield self._bench.desktop.observe()

    @contextmanager
    def _process(self, failure: type[FarmFault]) -> Iterator[isolation.Process]:
        """Upstream downloads nothing that is already in its cache, under the name it would give."""
        definition = Definition.model_validate(self._bench.task.definition)
        urls = {name: url for url, name in definition.evaluator.cloud_files()}
        for file in (file for step in definition.steps for file in step.files):
            mark = uuid.uuid5(uuid.NAMESPACE_URL, file.url)
            urls[f"{mark}_{posixpath.basename(file.path)}"] = file.url
        with isolation.Process(self._program, self._bench) as process:
            for name, url in urls.items():
                try:
                    process.put(f"{CACHE}/{name}", SetupRunner(self._bench).read(url))
                except DownloadFailed as error:
                    raise failure(str(error)) from error
            for name, text in self._printed.items():
                process.put(f"{CACHE}/{name}", text.encode(errors="replace"))
            yield process
