"""Performing set-up steps on a desktop, as OSWorld does.

A missing program, and a command's exit code unless its step has `check`, are logged and ignored. A
file that cannot be delivered or opened fails the set-up.
"""

import json
import re
import sqlite3
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, assert_never

from pydantic import JsonValue

from deskfarm.core.actions import Completed
from deskfarm.core.desktop import PASSWORD
from deskfarm.core.errors import FarmFault, GraderFailed, GraderUnavailable, SetupFailed
from deskfarm.runtime.polling import poll
from deskfarm.tasks.base import Bench
from deskfarm.tasks.files import file_name, is_remote
from deskfarm.tasks.grader_crashes import GraderCrashed
from deskfarm.tasks.needs import is_live_site
from deskfarm.tasks.setup import browser, downloads, drive, mock_sites, programs, proxy, steps
from deskfarm.tasks.setup.accounts import GoogleAccount, read_accounts
from deskfarm.tasks.setup.script_cleanup import ScriptCleanup

COMMAND_SECONDS = 300
NO_ACCOUNT = "DESKFARM_ACCOUNTS has no Google account"

_HAS_ROUTE = ["grep", "-qE", r"^\S+\s+00000000\s", "/proc/net/route"]
_SAVES = re.compile(r"ctrl\W+s\b", re.IGNORECASE)
_NOT_FOUND = re.compile(rb'"found":\s*false')


class StepFailed(Exception):
    """Set-up and grading share their steps, so the caller says whose failure it is."""


def expand(
    command: str | list[str], size: tuple[int, int], password: str = PASSWORD
) -> str | list[str]:
    """Fill in the placeholders that OSWorld's commands use."""
    values = {"CLIENT_PASSWORD": password}
    for name, pixels in zip(("SCREEN_WIDTH", "SCREEN_HEIGHT"), size, strict=True):
        values |= {name: str(pixels), f"{name}_HALF": str(pixels // 2)}

    def fill(text: str) -> str:
        return re.sub(r"\{([A-Z_]+)\}", lambda found: values.get(found[1], found[0]), text)

    return fill(command) if isinstance(command, str) else list(map(fill, command))


def launched(step: steps.Launch, *, is_proxied: bool) -> str | list[str]:
    """The command as upstream sends it."""
    if isinstance(step.command, str) and step.shell:
        return step.command
    words = step.command.split() if isinstance(step.command, str) else step.command
    return [*words, proxy.CHROME_OPTION] if is_proxied and words[0] == "google-chrome" else words


def tail(text: str, size: int = 1500) -> str:
    text = text.strip()
    return text if len(text) <= size else f"...{text[-size:]}"


class SetupRunner:
    def __init__(self, bench: Bench, password: str = PASSWORD) -> None:
        self.bench = bench
        self._password = password
        self.desktop = bench.desktop
        self._log: list[str] = []
        self._cleanup = ScriptCleanup(bench)
        self._agent_has_acted = False
        self._is_linux = bench.desktop.platform == "linux"
        self.is_proxied = False
        """Whether Chrome is launched behind an open `proxy.AuthProxy`."""
        self.printed: dict[str, str] = {}
        """The output of commands, under the names that their steps gave it."""

    def set_up(
        self, config: Sequence[steps.Step], later: Iterable[str], grader: Iterable[str] = ()
    ) -> str:
        """Fetch the URLs that grading needs first, so that no episode is played to go ungraded.

        `grader` has the grader's strings and commands. A script that they name is not removed.
        """
        try:
            for url in filter(is_remote, later):
                downloads.fetch(url, self.bench.settings, self.bench.cancel_token)
        except downloads.DownloadFailed as error:
            raise SetupFailed(str(error)) from error
        log = self.run_all(config, "config")
        return "\n".join([log, *self._cleanup.remove(grader)])

    def finish(self, postconfig: Sequence[steps.Step]) -> str:
        """Run the steps that come before grading, and return their log."""
        self._agent_has_acted = True
        return self.run_all(postconfig, "evaluator.postconfig")

    def run_all(self, sequence: Sequence[steps.Step], key: str) -> str:
        """Run steps and return their log. Messages call the list `key`."""
        self._log.clear()
        for number, step in enumerate(sequence):
            self.bench.cancel_token.check()
            self._log.append(f"{key}[{number}] {step.type}")
            try:
                self.perform(step)
            except (StepFailed, downloads.DownloadFailed) as error:
                message = f"{key}[{number}] ({step.type}): {error}"
                raise self._failure(step, error, message) from error
        return "\n".join(self._log)

    def _failure(self, step: steps.Step, error: Exception, message: str) -> FarmFault:
        if not self._agent_has_acted:
            return SetupFailed(message, log="\n".join(self._log))
        if isinstance(error, downloads.DownloadFailed):
            return GraderUnavailable(message)
        lacks_output = isinstance(step, steps.Open) and self.desktop.download(step.path) is None
        return GraderCrashed(message) if lacks_output else GraderFailed(message)

    def read(self, url: str) -> bytes:
        """A task's file comes from the web or from the store, never from the worker's disk."""
        if is_remote(url):
            return downloads.fetch(url, self.bench.settings, self.bench.cancel_token).read_bytes()
        if (digest := self.bench.task.files.get(file_name(url))) is None:
            raise downloads.DownloadFailed(f"{url} is no http(s) URL, nor a file of the task")
        return self.bench.blobs.get(digest)

    def perform(self, step: steps.Step) -> None:
        match step:
            case steps.Download():
                for file in step.files:
                    self._upload(file.path, self.read(file.url))
            case steps.Sleep():
                self.bench.cancel_token.sleep(step.seconds)
            case steps.History():
                self._write_history(step)
            case steps.Drive():
                self._prepare_drive(step)
            case steps.Login():
                self._sign_in()
            case steps.Execute():
                self._cleanup.ran(step.command)
                self.execute(step)
                if self._agent_has_acted and self._is_linux and _SAVES.search(step.line):
                    self._keep_format()
            case steps.Launch():
                self._cleanup.ran(step.command)
                self._launch(step)
            case steps.Open():
                self._cleanup.opened(step.path)
                if problem := self._call("open_file", {"path": step.path}):
                    raise StepFailed(f"could not open {step.path}: {problem}")
            case steps.Window():
                self._call(step.type, step.model_dump(exclude={"type"}))
            case steps.OpenTabs() | steps.CloseTabs():
                self._arrange_tabs(step)
            case steps.OpenSites():
                self._open_sites(step)
            case _:
                assert_never(step)
        if not isinstance(step, steps.Download | steps.Sleep | steps.History | steps.Drive):
            # Let the screen settle: tasks allow half a second for a save, which a busy machine
            # overruns.
            self.desktop.observe()

    def execute(self, step: steps.Execute) -> Completed:
        command = expand(step.command, self.desktop.size, self._password)

        def run_once() -> Completed | None:
            done = self.desktop.execute(command, shell=step.shell, timeout=COMMAND_SECONDS)
            return done if step.until is None or _holds(step.until, done) else None

        sleep = self.bench.cancel_token.sleep
        if (done := poll(run_once, timeout=COMMAND_SECONDS, interval=0.3, sleep=sleep)) is None:
            raise StepFailed(f'"until" did not come true within {COMMAND_SECONDS} s')
        streams = ((step.stdout, done.output), (step.stderr, done.stderr))
        self.printed |= {name: text for name, text in streams if name}
        if not step.quiet:
            self._note(f"$ {step.line:.200}", done.output, done.stderr)
        if done.exit_code != 0:
            self._note(how := "timed out" if done.timed_out else f"exit {done.exit_code}")
            if step.check:
                raise StepFailed(f"`{step.line:.200}`: {how}. {tail(done.stderr)}".strip())
        return done

    def raise_window(self, which: dict[str, JsonValue], seconds: float) -> bool:
        """Activate a window, and say whether it appeared in time.

        OSWorld's guest always says yes.
        """
        payload = which | {"timeout": seconds}
        reply = self.desktop.call("/setup/activate_window", payload, timeout=COMMAND_SECONDS)
        return not _NOT_FOUND.search(reply.body)

    def _keep_format(self) -> None:
        """Confirm LibreOffice's format prompt, which the images that tasks come from turn off."""
        if self.raise_window({"window_name": "Confirm File Format", "strict": True}, 0):
            self._note("kept the document's format")
            press = "import pyautogui, time; pyautogui.press('enter'); time.sleep(0.3)"
            self.desktop.execute(["python3", "-c", press])  # GTK shows a press for 250 ms first.

    def _launch(self, step: steps.Launch) -> None:
        self._note(f"$ {step.line:.200}")
        program, window_class = programs.opened_by(step) if self._is_linux else ("", None)
        if window_class and self.desktop.execute(["which", program]).exit_code != 0:
            self._note(f"{program} is not installed")
            return
        window: dict[str, JsonValue] = {"window_name": window_class, "by_class": True}
        # Only a first window can be waited for: looking for a second would raise the first.
        is_first = window_class and not self.raise_window(window, 0)
        payload = {"command": launched(step, is_proxied=self.is_proxied), "shell": step.shell}
        if self._call("launch", payload) or not is_first:
            return
        if not self.raise_window(window, programs.WINDOW_SECONDS) and not self._agent_has_acted:
            raise StepFailed(f"{program} opened no window within {programs.WINDOW_SECONDS} s")

    def _arrange_tabs(self, step: steps.OpenTabs | steps.CloseTabs) -> None:
        chrome = browser.Browser(self.desktop, self.bench.cancel_token)
        try:
            if isinstance(step, steps.CloseTabs):
                absent = chrome.close_tabs(step.urls_to_close)
                self._note(*(f"no tab shows {url}" for url in absent))
                return
            site = next(filter(is_live_site, step.urls_to_open), None)
            if site and self._is_linux and self.desktop.execute(_HAS_ROUTE).exit_code != 0:
                raise StepFailed(f"{site} needs the network: set desktop.network=true")
            chrome.open_tabs(step.urls_to_open)
        except (OSError, ValueError) as error:
            port = browser.DEVTOOLS_PORT
            raise StepFailed(f"Chrome does not answer on port {port}: {error}") from error

    def _open_sites(self, step: steps.OpenSites) -> None:
        sites, cookie = self.bench.settings.osworld_v2_sites, uuid.uuid4().hex
        pages = [mock_sites.hosted(url, sites) for url in step.url]
        for page, state in zip(pages, step.states, strict=True):
            try:
                if state is not None:
                    fields = json.loads(self.read(state)) if isinstance(state, str) else state
                    mock_sites.put_state(self.desktop, page, cookie, fields)
            except ValueError as error:
                raise StepFailed(f"{state} is not valid JSON: {error}") from error
            except OSError as error:
                raise StepFailed(f"{page.host} did not take its state: {error}") from error
        urls = [str(page.copy_set_param("cookie", cookie)) for page in pages]
        self._arrange_tabs(steps.OpenTabs(urls_to_open=urls))

    def _write_history(self, step: steps.History) -> None:
        try:
            history = browser.with_visits(self.read(steps.HISTORY_URL), step.history, time.time())
        except sqlite3.Error as error:
            raise StepFailed(f"{steps.HISTORY_URL} is no browser history: {error}") from error
        self._upload(browser.history_path(self.desktop), history)

    def _prepare_drive(self, step: steps.Drive) -> None:
        try:
            with drive.opened(self._google()) as files:
                files.perform(step, self.read)
        except drive.DriveFailed as error:
            raise StepFailed(str(error)) from error

    def _sign_in(self) -> None:
        account, chrome = self._google(), browser.Browser(self.desktop, self.bench.cancel_token)
        try:
            chrome.sign_in(account)
        except (OSError, ValueError) as error:
            raise StepFailed(f"Chrome did not sign in to Google: {error}") from error

    def _google(self) -> GoogleAccount:
        if account := read_accounts(self.bench.settings).google:
            return account
        raise StepFailed(NO_ACCOUNT)

    def _upload(self, path: str, data: bytes) -> None:
        try:
            self.desktop.upload(path, data)
        except OSError as error:
            raise StepFailed(f"could not write {path}: {error}") from error
        self._cleanup.delivered(path, data)
        self._note(f"{path}, {len(data)} bytes")

    def _call(self, route: str, payload: Mapping[str, Any]) -> str | None:
        """Call a set-up route, and return the guest's error message if it failed."""
        reply = self.desktop.call(f"/setup/{route}", payload, timeout=COMMAND_SECONDS)
        if reply.status == 200:
            return None
        problem = tail(reply.body.decode(errors="replace")) or f"status {reply.status}"
        self._note(problem)
        return problem

    def _note(self, *texts: str) -> None:
        self._log += [f"  {line}" for text in texts for line in tail(text).splitlines()]


def _holds(until: steps.Until, done: Completed) -> bool:
    return (
        until == steps.Until()
        or (until.returncode is not None and done.exit_code == until.returncode)
        or (until.stdout is not None and until.stdout in done.output)
        or (until.stderr is not None and until.stderr in done.stderr)
    )
