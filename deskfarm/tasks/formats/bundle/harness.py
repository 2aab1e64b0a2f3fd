"""One attempt at a bundle. While the agent acts, the desktop holds no grader or set-up script."""

import json
import re
import secrets
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from pydantic import JsonValue

from deskfarm.core.actions import Completed
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import GraderUnavailable, SetupFailed, Unscorable
from deskfarm.core.task import Ending, Grade
from deskfarm.tasks.base import Bench
from deskfarm.tasks.files import file_name, is_remote
from deskfarm.tasks.formats.bundle import tracer
from deskfarm.tasks.formats.bundle.diagnosis import Diagnosis, extract_trace, to_install
from deskfarm.tasks.formats.bundle.plan import Plan, is_script, mention, scripts_in
from deskfarm.tasks.formats.bundle.reward import read_grade
from deskfarm.tasks.formats.bundle.sites import placeholders
from deskfarm.tasks.formats.bundle.sites.hosting import HostedSites
from deskfarm.tasks.reading import as_unix_text
from deskfarm.tasks.setup import programs, steps
from deskfarm.tasks.setup.downloads import DownloadFailed
from deskfarm.tasks.setup.runner import COMMAND_SECONDS, SetupRunner, StepFailed, tail
from deskfarm.tasks.setup.script_cleanup import string_literals

_TRACER = ".tracer.py"
_TRACER_SOURCE = Path(tracer.__file__).read_bytes()

_SENDS_KEYS = re.compile(rb"pyautogui|xdotool|pynput|Xlib|xte\b|pyatspi")
_PROFILE = ".config/libreoffice/4/user/registrymodifications.xcu"
_END = b"</oor:items>"
_EMPTY = b'<oor:items xmlns:oor="http://openoffice.org/2001/registry">' + _END
_NO_QUESTION = (
    b'<item oor:path="/org.openoffice.Office.Common/Save/Document">'
    b'<prop oor:name="WarnAlienFormat" oor:op="fuse"><value>false</value></prop></item>'
)


class _BundleRunner(SetupRunner):
    def __init__(self, bench: Bench, sites: HostedSites) -> None:
        super().__init__(bench)
        self._sites = sites

    def read(self, url: str) -> bytes:
        data = super().read(self._sites.for_worker(url))
        if placeholders.may_hold(url) and placeholders.needs_in(text := as_unix_text(data)):
            return placeholders.fill(text, placeholders.sites_of(self.bench.task.needs))
        return as_unix_text(data) if is_script(url) else data


class _StrictRunner(_BundleRunner):
    """Fails when a set-up script does. OSWorld goes on, and would score a broken start."""

    def __init__(self, bench: Bench, sites: HostedSites, scripts: list[str]) -> None:
        super().__init__(bench, sites)
        self._scripts = scripts

    def perform(self, step: steps.Step) -> None:
        if isinstance(step, steps.Window) and step.type == "activate_window":
            self.raise_window(step.model_dump(exclude={"type"}), programs.WINDOW_SECONDS)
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
        self._sites = HostedSites(bench)
        self._grading_runner = _BundleRunner(bench, self._sites)
        self._read = cache(self._grading_runner.read)
        """Set-up inspects the grader's files, and grading sends them. Each is fetched once."""

    def set_up(self) -> str:
        self._sites.open()
        with self._sites.checking_outages():
            return self._set_up()

    def suspend(self) -> JsonValue:
        """Grading needs nothing from set-up but the desktop."""
        return None

    def resume(self, state: JsonValue) -> None:
        return

    def grade(self, ending: Ending) -> Grade:
        with self._sites.checking_outages():
            return self._grade(ending)

    def _set_up(self) -> str:
        plan = self._plan
        run = [
            script
            for script in scripts_in(plan.config)
            if any(_runs(step, script) for step in plan.config)
        ]
        runner = _StrictRunner(self._bench, self._sites, [script.path for script in run])
        later = [plan.reward or "", *plan.beside.values()]
        later += [url for _, url in steps.urls_in(plan.postconfig, "")]
        self._let_grader_save()
        log = runner.set_up(plan.config, map(self._sites.for_worker, later), self._grader_strings())
        if missing := programs.find_missing(self._bench, plan.config):
            raise Unscorable(missing)
        return log

    def _grade(self, ending: Ending) -> Grade:
        task, plan = self._bench.task, self._plan
        if ending.gave_up != task.infeasible:
            why = "The agent gave up." if ending.gave_up else "The task is infeasible."
            return Grade(score=0, checkpoints=dict.fromkeys(task.checkpoints, False), output=why)
        if plan.reward is None:
            return Grade(score=1, checkpoints=dict.fromkeys(task.checkpoints, True))
        script, files = self._grader(plan.reward)
        self._sites.ensure_running()
        self._grading_runner.finish(plan.postconfig)
        marker = secrets.token_hex(16)
        options = {"script": script, "names": list(files), "to_install": to_install(task)}
        sent = files | {
            tracer.OPTIONS_FILE: json.dumps(options | {"marker": marker}).encode(),
            _TRACER: _TRACER_SOURCE,
        }
        done = self._bench.desktop.run_sealed(_TRACER, sent, timeout=COMMAND_SECONDS)
        done, trace = extract_trace(done, marker)
        return read_grade(done, Diagnosis(task, files, trace))

    def _grader(self, url: str) -> tuple[str, dict[str, bytes]]:
        """The grader's file name, and the files of its folder."""
        beside = self._plan.beside
        script = file_name(url)
        if is_remote(url) or script not in beside:
            script = "reward.py"
        try:
            files = {name: self._read(each) for name, each in (beside | {script: url}).items()}
        except DownloadFailed as error:
            raise GraderUnavailable(str(error)) from error
        return script, files | {script: as_unix_text(files[script])}

    def _let_grader_save(self) -> None:
        plan = self._plan
        if plan.reward is None or self._bench.desktop.platform != "linux":
            return
        urls = {plan.reward, *filter(is_script, plan.beside.values())}
        try:
            if any(_SENDS_KEYS.search(self._read(url)) for url in urls):
                _disable_format_prompt(self._bench.desktop)
        except (DownloadFailed, OSError) as error:
            raise SetupFailed(str(error)) from error

    def _grader_strings(self) -> Iterator[str]:
        """The strings and commands in which grading may name a file of the desktop."""
        plan = self._plan
        yield from (step.line for step in plan.postconfig if isinstance(step, steps.Runs))
        if plan.reward:
            yield from string_literals(
                as_unix_text(self._read(plan.reward)).decode(errors="replace")
            )


def _runs(step: steps.Step, script: steps.File) -> bool:
    return isinstance(step, steps.Runs) and bool(mention(step, PurePosixPath(script.path).name))


def _disable_format_prompt(desktop: Desktop) -> None:
    """Have LibreOffice keep a document's format without a prompt. Call it before that starts.

    Graders that press Ctrl+S themselves were written for images with this setting. Raises
    `OSError`.
    """
    profile = desktop.download(_PROFILE) or _EMPTY
    desktop.upload(_PROFILE, profile.replace(_END, _NO_QUESTION + _END))
