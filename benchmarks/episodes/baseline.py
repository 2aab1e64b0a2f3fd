"""An episode as OSWorld's runner plays it.

Its desktop is a sandbox like ours, so it is spared the VM that OSWorld boots for each task. It is
also spared the video that OSWorld records.
"""

import base64
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks import rig
from benchmarks.episodes import STEPS, Played, Work
from benchmarks.upstream import PAUSE_SECONDS, Controller
from deskfarm.actions.reply_protocol import GRID
from deskfarm.core.desktop import HOME
from tests.support.model import MODEL

_IMAGES = 4
"""In a prompt of OSWorld's agent: this step's, and three before it."""


@dataclass(frozen=True)
class Waits:
    after_setup: float = 0
    after_action: float = 0
    before_grading: float = 0


DEFAULT_WAITS = Waits(60, PAUSE_SECONDS, 20)


def play(work: Work, model: httpx.Client, waits: Waits) -> Played:
    began, path = time.monotonic(), f"{HOME}/{work.document}"
    with tempfile.TemporaryDirectory() as kept, rig.sandbox() as desktop:
        controller = Controller(desktop)
        desktop.upload(path, rig.document(work.document))
        desktop.call("/setup/open_file", {"path": path})
        desktop.observe()  # Without its wait, it would act before the window was painted.
        time.sleep(waits.after_setup)
        screenshot, history = controller.screenshot(), []
        for step in range(STEPS):
            call = _in_pixels(_ask(model, history, screenshot), desktop.size)
            screenshot = controller.step(call, waits.after_action)
            Path(kept, f"step_{step}.png").write_bytes(screenshot)
        time.sleep(waits.before_grading)
        # It fetches the file, and grades it in its own process.
        (fetched := Path(kept, work.document)).write_bytes(desktop.download(path))
        printed = []
        exec(work.grader(str(fetched)), {"print": lambda *words: printed.extend(words)})
    return Played(printed[-1] == 1, time.monotonic() - began)


def _ask(model: httpx.Client, history: list[dict[str, object]], screenshot: bytes) -> str:
    url = f"data:image/png;base64,{base64.b64encode(screenshot).decode()}"
    history.append({"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]})
    if len(history) > 2 * _IMAGES:
        history[-2 * _IMAGES - 1]["content"] = "An earlier screenshot."
    reply = model.post("/chat/completions", json={"model": MODEL, "messages": history})
    history.append(reply.json()["choices"][0]["message"])
    return re.findall(r"pyautogui\.(.+)", history[-1]["content"])[0]


def _in_pixels(call: str, size: tuple[int, int]) -> str:
    def scaled(point: re.Match[str]) -> str:
        return f"({int(point[1]) * size[0] // GRID}, {int(point[2]) * size[1] // GRID})"

    return re.sub(r"\((\d+), (\d+)\)", scaled, call)
