"""Stored runs to look at, and a real Chromium to look with."""

import io
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import PIL.Image
import pytest
from playwright.sync_api import expect, sync_playwright

from deskfarm.actions.reply_protocol import GRID, gui_command
from deskfarm.analysis.steps import tally
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image, Message, ModelCall, Prompt
from deskfarm.core.records import Attempt, Group, RunRecord, Step
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.store.archive import Archive
from deskfarm.store.blobs import Blobs
from tests.support.axe import serious_violations
from tests.support.hands import store_attempt

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
TIMEOUT_MS = 60_000
SCREENS = {"laptop": {"width": 1280, "height": 720}, "phone": {"width": 390, "height": 844}}


class StoredRun:
    """A finished run, written straight to a store. Its episodes count as cancelled until added."""

    def __init__(self, store, name, tasks, *, samples=1, instruction="Do it.", **spec):
        """`tasks` gives each task's domain by its id."""
        self.name, self.archive, self.blobs = name, Archive(store), Blobs(store)
        self._store, self._attempts = store, 0
        self.groups = {
            key: Group(
                key=key,
                task_id=key,
                domain=domain,
                samples=samples,
                task=self._put(Task(id=key, format="cua-gym", instruction=instruction)),
            )
            for key, domain in tasks.items()
        }
        record = RunRecord(
            name=name,
            owner="alice",
            spec=RunSpec(name=name, samples=samples, **spec),
            groups=list(self.groups.values()),
            created=datetime.now(UTC),
        )
        assert self.archive.create(record)

    def screenshot(self, colour):
        png = io.BytesIO()
        PIL.Image.new("RGB", (192, 108), colour).save(png, "PNG")
        return self.blobs.put(png.getvalue())

    def call(self, words, screenshot, reply):
        message = Message(role="user", parts=[words, Image(image=screenshot)])
        prompt = self._put(Prompt(messages=[self._put(message)]))
        return ModelCall(prompt=prompt, model="scripted", text=reply, token_ids=[1, 2])

    def attempt(self, episode, steps=(), **fields):
        self._attempts += 1
        attempt = Attempt(
            id=f"attempt-{self._attempts}",
            worker="worker-1",
            started=NOON + timedelta(minutes=self._attempts),
            seconds=4,
            steps=list(steps),
            **fields,
        )
        store_attempt(self._store, self.name, episode, attempt)
        return attempt

    def end(self, episode, score, attempt=None, **fields):
        """A score of None is a failure."""
        if attempt:
            fields = {"attempt": attempt.id, "attempts": 1, **tally(attempt.steps), **fields}
        if score is not None:
            fields = {"score": score, "stop_reason": "done", **fields}
        group = self.groups[episode.rpartition(".")[0]]
        status = "failed" if score is None else "scored"
        self.archive.commit(self.name, group.result(episode, status, **fields))

    def _put(self, record):
        return self.blobs.put(record.to_bytes())


def shell_step(words, command, *, screenshot=None, calls=(), kind="cli", **fields):
    fields = {"exit_code": 0, **fields}
    action = ActionRecord(name="bash", kind=kind, command=command, grid=GRID, **fields)
    return Step(text=words, actions=[action], screenshot=screenshot, calls=list(calls))


def gui_step(words, code, **fields):
    return shell_step(words, gui_command(code), kind="gui", **fields)


@contextmanager
def running_chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.fail("the viewer's tests need `chromium` on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=[*quiet, "--disable-quic", "--disable-gpu"]
        )


@contextmanager
def open_tab(chromium, **options):
    """Leaving it fails if a script in any tab threw, broke the policy, or asked another host."""
    faults = []

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def on_request(request):
        if not request.url.removeprefix("blob:").startswith(("http://127.0.0.1:", "file:")):
            faults.append(request.url)

    options = {"viewport": {"width": 1280, "height": 800}, "timezone_id": "UTC", **options}
    with chromium.new_context(locale="en-GB", **options) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda thrown: faults.append(thrown.error.stack))
        context.on("console", on_console)
        context.on("request", on_request)
        yield context.new_page()
    assert not faults


def check_fits(tab, selectors):
    """All that the selectors find is whole in view, and axe-core is content with both themes."""
    for selector in selectors:
        expect(tab.locator(selector).first).to_be_visible()
        for part in tab.locator(selector).all():
            expect(part).to_be_in_viewport(ratio=0.99)
    wider = "[document.documentElement, ...document.querySelectorAll('.sheet')]"
    assert not tab.evaluate(f"{wider}.filter(it => it.scrollWidth > it.clientWidth).length")
    for theme in ("light", "dark"):
        tab.emulate_media(color_scheme=theme)
        assert not (found := serious_violations(tab)), (theme, found)
