"""One attempt at an OSWorld task: we perform its steps, and upstream's own code gives the score."""

import platform
from typing import Any

from pydantic import JsonValue

from deskfarm.core.desktop import PASSWORD
from deskfarm.core.errors import BadInput, GraderFailed, GraderUnavailable, Unscorable
from deskfarm.core.model import Model
from deskfarm.core.task import Ending, Grade
from deskfarm.tasks import isolation, needs
from deskfarm.tasks.base import Bench
from deskfarm.tasks.formats.osworld import graders, program
from deskfarm.tasks.formats.osworld.drive_files import DriveFiles
from deskfarm.tasks.formats.osworld.loading import DRIVE_GETTER, Definition, Evaluator, Getter
from deskfarm.tasks.formats.osworld.upstream import WAITS
from deskfarm.tasks.setup import drive, programs
from deskfarm.tasks.setup.accounts import read_accounts
from deskfarm.tasks.setup.downloads import DownloadFailed
from deskfarm.tasks.setup.proxy import AuthProxy
from deskfarm.tasks.setup.runner import NO_ACCOUNT, SetupRunner
from deskfarm.tasks.setup.script_cleanup import json_strings

_READS_UNFLUSHED_PROFILE = {
    "bookmarks",
    "cookie_data",
    "find_installed_extension_name",
    "find_unpacked_extension_path",
    "history",
    "new_startup_page",
}
"""Chrome writes these on a timer, with no sign that a write is due. Their tasks either leave it
running, or stop it with a signal, on which it saves only its preferences."""


def pause_before_grading(evaluator: Evaluator, waited: float = 0) -> float:
    """The seconds still to wait, after the run's own `waits.before_grading`."""
    kinds = {str(getter["type"]) for getter in evaluator.getters}
    return max(0, WAITS.before_grading - waited) if kinds & _READS_UNFLUSHED_PROFILE else 0


class _Learnt(Model):
    """What grading needs from set-up, besides the desktop."""

    printed: dict[str, str]
    missing_programs: str | None


class OSWorldHarness:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._definition = Definition.model_validate(bench.task.definition)
        self._evaluator = self._definition.evaluator
        self._runner = SetupRunner(bench)
        self._accounts = read_accounts(bench.settings)
        self._auth_proxy: AuthProxy | None = None
        self._missing_programs: str | None = None

    def set_up(self) -> str:
        bench, proxies = self._bench, self._accounts.proxies
        if not self._evaluator.infeasible:
            found = self._graders()
            if why := graders.why_ungradable(self._evaluator, found, graders.functions(found)):
                raise GraderUnavailable(why)
        is_granted = needs.has_network(bench.spec.desktop, bench.settings)
        if proxies and is_granted and needs.PROXY in bench.task.needs:
            self._auth_proxy, self._runner.is_proxied = AuthProxy(bench, proxies), True
            self._auth_proxy.open()
        urls = (url for _, url in self._definition.urls())
        grader = json_strings(self._evaluator.model_dump(mode="json"))
        log = self._runner.set_up(self._definition.config, urls, grader)
        if bench.spec.policy.kind != "noop":  # Doing nothing scores 0 with any application.
            self._missing_programs = programs.find_missing(bench, self._definition.config)
        if self._missing_programs and self._evaluator.infeasible:
            raise Unscorable(
                self._missing_programs
            )  # The agent would give up for the wrong reason.
        return log

    def suspend(self) -> JsonValue:
        learnt = _Learnt(printed=self._runner.printed, missing_programs=self._missing_programs)
        return learnt.model_dump()

    def resume(self, state: JsonValue) -> None:
        learnt = _Learnt.model_validate(state)
        self._runner.printed, self._missing_programs = learnt.printed, learnt.missing_programs

    def grade(self, ending: Ending) -> Grade:
        """Grade the desktop. If an application is missing, only a success counts.

        Many such tasks can be solved from the shell, but a failure may be the image's fault.
        """
        if self._missing_programs is None:
            return self._grade(ending)
        try:
            grade = self._grade(ending)
        except GraderFailed as failure:
            raise Unscorable(f"{self._missing_programs}\n{failure}") from failure
        if grade.score < 1:
            raise Unscorable(self._missing_programs)
        return grade

    def _grade(self, ending: Ending) -> Grade:
        bench = self._bench
        if self._auth_proxy:
            self._auth_proxy.check()
        if self._evaluator.infeasible:
            return Grade(score=float(ending.gave_up), output="The task is infeasible.")
        if ending.gave_up:
            return Grade(score=0, output="The agent gave up.")
        bench.cancel_token.sleep(
            pause_before_grading(self._evaluator, bench.spec.waits.before_grading)
        )
        log = self._runner.finish(self._evaluator.postconfig)
        try:
            cached = self._cached()
            evaluator = self._evaluator.for_upstream(
                lambda getter: self._with_drive_files(getter, cached)
            )
        except (DownloadFailed, drive.DriveFailed) as error:
            raise GraderUnavailable(str(error)) from error
        grade = graders.grade(self._graders(), bench, evaluator, self._attributes(), cached)
        return Grade(score=grade.score, output=f"{log}\n{grade.output}".strip())

    def _graders(self) -> isolation.Program:
        try:
            return graders.find(self._bench.settings)
        except BadInput as error:
            raise GraderUnavailable(str(error)) from error

    def _cached(self) -> dict[str, bytes]:
        """Upstream downloads nothing that is already in its cache folder."""
        files = {name: text.encode(errors="replace") for name, text in self._runner.printed.items()}
        for url, name in self._evaluator.cloud_files():
            files.setdefault(name, self._runner.read(url))
        return files

    def _with_drive_files(self, getter: Getter, cached: dict[str, bytes]) -> Getter:
        """The getter that upstream runs. Files in Google Drive are added to `cached` instead."""
        if getter["type"] != DRIVE_GETTER:
            return getter
        if self._accounts.google is None:
            raise GraderUnavailable(NO_ACCOUNT)
        files, found = DriveFiles.of(getter), {}
        with drive.opened(self._accounts.google) as account:
            for name, queries in files.wanted().items():
                if (data := account.read(queries)) is not None:
                    cached[name], found[name] = data, f"{program.CACHE}/{name}"
        return files.as_rule(found)

    def _attributes(self) -> dict[str, Any]:
        """The attributes to set on upstream's `DesktopEnv`."""
        desktop = self._bench.desktop
        return {
            "screen_width": desktop.size[0],
            "screen_height": desktop.size[1],
            "client_password": PASSWORD,
            "vm_machine": platform.machine(),
            "os_type": "Windows" if desktop.platform == "windows" else "Ubuntu",
            "enable_proxy": self._runner.is_proxied,
            "current_use_proxy": self._runner.is_proxied,
        }
