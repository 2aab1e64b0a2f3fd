"""One attempt at a bundle. While the agent acts, the desktop holds no grader or set-up script."""

import json
import secrets
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from deskfarm.core.actions import Completed
from deskfarm.core.errors import GraderUnavailable, SetupFailed, Unscorable
from deskfarm.core.task import Ending, Grade
from deskfarm.tasks.base import Bench
from deskfarm.tasks.files import file_name, is_remote
from deskfarm.tasks.formats.bundle import saving, witness
from deskfarm.tasks.formats.bundle.diagnosis import Diagnosis, take_testimony, to_install
from deskfarm.tasks.formats.bundle.plan import Plan, is_script, mention, scripts_in
from deskfarm.tasks.formats.bundle.reward import read_grade
from deskfarm.tasks.formats.bundle.sites import placeholders
from deskfarm.tasks.formats.bundle.sites.hosting import Hosting
from deskfarm.tasks.reading import as_unix_text
from deskfarm.tasks.setup import programs, steps, windows
from deskfarm.tasks.setup.downloads import DownloadFailed
from deskfarm.tasks.setup.leftovers import strings_in
from deskfarm.tasks.setup.runner import COMMAND_SECONDS, SetupRunner, StepFailed, tail

_WITNESS = ".witness.py"
_WITNESS_SOURCE = Path(witness.__file__).read_bytes()


class _BundleStage(SetupRunner):
    def __init__(self, bench: Bench, sites: Hosting) -> None:
        super().__init__(bench)
        self._sites = sites

    def read(self, url: str) -> bytes:
        data = super().read(self._sites.for_worker(url))
        if placeholders.may_hold(url) and placeholders.needs_in(text := as_unix_text(data)):
            return placeholders.fill(text, placeholders.sites_of(self.bench.task.needs))
        return as_unix_text(data) if is_script(url) else data


class _SetupStage(_BundleStage):
    """Stricter than OSWorld, whose silence about a crash would score a start that never was."""

    def __init__(self, bench: Bench, sites: Hosting, scripts: list[str]) -> None:
        super().__init__(bench, sites)
        self._scripts = scripts

    def perform(self, step: steps.Step) -> None:
        if isinstance(step, steps.Window) and step.type == "activate_window":
            self.raise_window(step.model_dump(exclude={"type"}), windows.SECONDS)
            return
        super().perform(step)
        if isinstance(step, steps.Download):
            paths = [file.path for file in step.files if file.path in self._scripts]
            if paths and self.desktop.platform == "linux":
                self.desktop.execute(["chmod", "+x", "--", *paths])

    def execute(self, step: steps.Execute) -> Completed:
        done = super().execute(step)
        runs_script = any(mention(step, PurePosixPath(path).name) for path in self._scripts)
        if done.timed_out:
            raise StepFailed(f"`{step.line:.100}` did not end within {COMMAND_SECONDS} s")
        if done.exit_code != 0 and (runs_script or "Traceback" in done.stderr):
            printed = tail(done.stderr or done.output)
            raise StepFailed(f"`{step.line:.100}` ended with exit code {done.exit_code}\n{printed}")
        return done


class BundleHarness:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._plan = Plan.model_validate(bench.task.definition)
        self._sites = Hosting(bench)

    def set_up(self) -> str:
        self._sites.open()
        with self._sites.watching():
            return self._set_up()

    def grade(self, ending: Ending) -> Grade:
        with self._sites.watching():
            return self._grade(ending)

    def _set_up(self) -> str:
        plan = self._plan
        run = [
            script
            for script in scripts_in(plan.config)
            if any(_runs(step, script) for step in plan.config)
        ]
        stage = _SetupStage(self._bench, self._sites, [script.path for script in run])
        later = [plan.reward or "", *plan.beside.values()]
        later += [url for _, url in steps.urls_in(plan.postconfig, "")]
        self._let_grader_save(stage)
        log = stage.set_up(plan.config, map(self._sites.for_worker, later), self._named(stage))
        if lack := programs.lack(self._bench, plan.config):
            raise Unscorable(lack)
        return log

    def _grade(self, ending: Ending) -> Grade:
        task, plan = self._bench.task, self._plan
        if ending.gave_up != task.infeasible:
            why = "The agent gave up." if ending.gave_up else "The task is infeasible."
            return Grade(score=0, checkpoints=dict.fromkeys(task.checkpoints, False), output=why)
        if plan.reward is None:
            return Grade(score=1, checkpoints=dict.fromkeys(task.checkpoints, True))
        script, files = self._grader(plan.reward)
        self._sites.mend()
        _BundleStage(self._bench, self._sites).finish(plan.postconfig)
        mark = secrets.token_hex(16)
        orders = {"script": script, "names": list(files), "to_install": to_install(task)}
        sent = files | {
            witness.ORDERS: json.dumps(orders | {"mark": mark}).encode(),
            _WITNESS: _WITNESS_SOURCE,
        }
        done = self._bench.desktop.run_sealed(_WITNESS, sent, timeout=COMMAND_SECONDS)
        done, testimony = take_testimony(done, mark)
        return read_grade(done, Diagnosis(task, files, testimony))

    def _grader(self, url: str) -> tuple[str, dict[str, bytes]]:
        """Its name, and the files of its folder."""
        stage, beside = _BundleStage(self._bench, self._sites), self._plan.beside
        script = file_name(url)
        if is_remote(url) or script not in beside:
            script = "reward.py"
        try:
            files = {name: stage.read(each) for name, each in (beside | {script: url}).items()}
        except DownloadFailed as error:
            raise GraderUnavailable(str(error)) from error
        return script, files | {script: as_unix_text(files[script])}

    def _let_grader_save(self, stage: SetupRunner) -> None:
        plan = self._plan
        if plan.reward is None or stage.desktop.platform != "linux":
            return
        urls = {plan.reward, *filter(is_script, plan.beside.values())}
        try:
            if saving.may_save(map(stage.read, urls)):
                saving.keep_formats(stage.desktop)
        except (DownloadFailed, OSError) as error:
            raise SetupFailed(str(error)) from error

    def _named(self, stage: SetupRunner) -> Iterator[str]:
        """The strings and commands in which grading may name a file of the desktop."""
        plan = self._plan
        yield from (step.line for step in plan.postconfig if isinstance(step, steps.Runs))
        if plan.reward:
            yield from strings_in(as_unix_text(stage.read(plan.reward)).decode(errors="replace"))


def _runs(step: steps.Step, script: steps.File) -> bool:
    return isinstance(step, steps.Runs) and bool(mention(step, PurePosixPath(script.path).name))
