"""One attempt at an OSWorld task: we perform its steps, and upstream's own code gives the score."""

import platform
from typing import Any

from deskfarm.core.desktop import PASSWORD
from deskfarm.core.errors import BadInput, GraderFailed, GraderUnavailable, Unscorable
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
from deskfarm.tasks.setup.leftovers import strings_of
from deskfarm.tasks.setup.proxy import Proxying
from deskfarm.tasks.setup.runner import NO_ACCOUNT, SetupRunner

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
    """What is still needed, after the run's own `waits.before_grading`."""
    kinds = {str(getter["type"]) for getter in evaluator.getters}
    return max(0, WAITS.before_grading - waited) if kinds & _READS_UNFLUSHED_PROFILE else 0


class OSWorldHarness:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._definition = Definition.model_validate(bench.task.definition)
        self._evaluator = self._definition.evaluator
        self._stage = SetupRunner(bench)
        self._accounts = read_accounts(bench.settings)
        self._proxying: Proxying | None = None
        self._lack: str | None = None

    def set_up(self) -> str:
        bench, proxies = self._bench, self._accounts.proxies
        if not self._evaluator.infeasible:
            found = self._graders()
            if why := graders.obstacle(self._evaluator, found, graders.functions(found)):
                raise GraderUnavailable(why)
        is_granted = needs.has_network(bench.spec.desktop, bench.settings)
        if proxies and is_granted and needs.PROXY in bench.task.needs:
            self._proxying, self._stage.is_proxied = Proxying(bench, proxies), True
            self._proxying.open()
        urls = (url for _, url in self._definition.urls())
        grader = strings_of(self._evaluator.model_dump(mode="json"))
        log = self._stage.set_up(self._definition.config, urls, grader)
        self._lack = programs.lack(bench, self._definition.config)
        if self._lack and self._evaluator.infeasible and bench.spec.policy.kind != "noop":
            raise Unscorable(self._lack)  # The agent would give up for the wrong reason.
        return log

    def grade(self, ending: Ending) -> Grade:
        """Where an application is missing, only a score that this cannot explain stands.

        Many such tasks are solved from the shell. Doing nothing is 0 with any application.
        """
        if self._lack is None or self._bench.spec.policy.kind == "noop":
            return self._grade(ending)
        try:
            grade = self._grade(ending)
        except GraderFailed as failure:
            raise Unscorable(f"{self._lack}\n{failure}") from failure
        if grade.score < 1:
            raise Unscorable(self._lack)
        return grade

    def _grade(self, ending: Ending) -> Grade:
        bench = self._bench
        if self._proxying:
            self._proxying.check()
        if self._evaluator.infeasible:
            return Grade(score=float(ending.gave_up), output="The task is infeasible.")
        if ending.gave_up:
            return Grade(score=0, output="The agent gave up.")
        bench.cancel_token.sleep(
            pause_before_grading(self._evaluator, bench.spec.waits.before_grading)
        )
        log = self._stage.finish(self._evaluator.postconfig)
        try:
            cached = self._cached()
            evaluator = self._evaluator.for_upstream(lambda getter: self._served(getter, cached))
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
        files = {name: text.encode(errors="replace") for name, text in self._stage.printed.items()}
        for url, name in self._evaluator.cloud_files():
            files.setdefault(name, self._stage.read(url))
        return files

    def _served(self, getter: Getter, cached: dict[str, bytes]) -> Getter:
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
        """Of upstream's `DesktopEnv`."""
        desktop = self._bench.desktop
        return {
            "screen_width": desktop.size[0],
            "screen_height": desktop.size[1],
            "client_password": PASSWORD,
            "vm_machine": platform.machine(),
            "os_type": "Windows" if desktop.platform == "windows" else "Ubuntu",
            "enable_proxy": self._stage.is_proxied,
            "current_use_proxy": self._stage.is_proxied,
        }
