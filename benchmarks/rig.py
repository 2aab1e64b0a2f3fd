"""What the benchmarks share: sandboxes with a document open, a model, and how figures look."""

import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

import psutil

from deskfarm import images
from deskfarm.core.actions import Action
from deskfarm.core.desktop import HOME
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.sandbox.desktop import Sandbox
from tests.support.farm import write_task
from tests.support.model import Request, ScriptedModel

_DOCUMENTS = {
    "sales.xlsx": """
import openpyxl
book = openpyxl.Workbook()
book.active.append(["Order", "Region", *(f"Month {month}" for month in range(1, 11))])
for row in range(200):
    book.active.append([row, f"Region {row % 7}", *(row * 37 * m % 1000 for m in range(1, 11))])
book.save("sales.xlsx")
""",
    "report.docx": """
import docx
report = docx.Document()
for number in range(40):
    report.add_paragraph(f"Paragraph {number} says that sales rose in the north. " * 6)
report.save("report.docx")
""",
    "notes.txt": """
with open("notes.txt", "w") as notes:
    notes.writelines(f"Line {n} says that sales rose in the north.\\n" for n in range(200))
""",
}
"""The Python that makes each."""


class ForgetfulModel(ScriptedModel):
    """Keeps no request, since each holds megabytes of screenshots. Its script is a function."""

    def next_item(self, request: Request) -> object:
        return self._script(request)


def sandbox() -> closing[Sandbox]:
    return closing(Sandbox(DesktopSpec(), images.require("base", Settings.load())))


def open_document(desktop: Sandbox, name: str) -> None:
    desktop.execute(["python3", "-c", _DOCUMENTS[name]])
    reply = desktop.call("/setup/open_file", {"path": name})
    if reply.status != 200:
        raise SystemExit(f"{name} did not open: {reply.body.decode()}")


@cache
def document(name: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", _DOCUMENTS[name]], cwd=folder, check=True, timeout=60)
        return Path(folder, name).read_bytes()


def document_task(folder: Path, name: str, reward: str = "print('REWARD: 1')") -> Path:
    """A bundle that starts with this document open."""
    path = f"{HOME}/{name}"
    config = [
        {"type": "download", "parameters": {"files": [{"url": name, "path": path}]}},
        {"type": "open", "parameters": {"path": path}},
    ]
    bundle = write_task(folder / "task", reward=reward, config=config)
    (bundle / name).write_bytes(document(name))
    return bundle


def gui(call: str) -> Action:
    command = f"python3 <<'PY'\nimport pyautogui\npyautogui.{call}\nPY"
    return Action(name="bash", kind="gui", command=command, time_limit=60)


def processes(desktop: Sandbox) -> list[psutil.Process]:
    """All of them: bubblewrap, the init, the X server, the guest and the applications."""
    top = psutil.Process(desktop.launcher.pid)
    return [top, *top.children(recursive=True)]


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, load {os.getloadavg()[0]:.1f}"


def table(*rows: Sequence[str]) -> None:
    """In Markdown, as docs/performance.md has it. The first row is the heading."""
    heading, *body = (
        "|".join(["", *(f" {cell} " if cell else " " for cell in row), ""]) for row in rows
    )
    print("", heading, "|---" * len(rows[0]) + "|", *body, "", sep="\n")


def require(targets: Mapping[str, bool]) -> None:
    """End with an error that names the targets which were missed."""
    if missed := [name for name, is_met in targets.items() if not is_met]:
        raise SystemExit(f"Missed: {'; '.join(missed)}.")
