"""Real desktops for tests. Import the fixtures that a test file uses, or call `running`."""

import io
import time
from contextlib import ExitStack, closing

import psutil
import pytest
from PIL import Image

from deskfarm import desktops
from deskfarm.core.actions import Action
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec

READ_ANSWER = {"reward.py": b"print(open('/home/user/answer').read(), end='')"}


def running(**spec):
    """`with running(image="osworld") as desktop:`"""
    return closing(desktops.start(DesktopSpec(**spec), Settings()))


@pytest.fixture
def start_desktop():
    """Starts desktops from `DesktopSpec`'s fields, and closes them after the test."""
    with ExitStack() as stack:
        yield lambda **spec: stack.enter_context(running(**spec))


@pytest.fixture
def desktop(start_desktop):
    """A fresh `base` desktop."""
    return start_desktop()


@pytest.fixture(scope="module")
def shared_desktop():
    """One desktop for a whole file, for tests that leave it fit for the next."""
    with running() as started:
        yield started


def bash(command, *, time_limit=60, grid=None):
    return Action(name="bash", kind="cli", command=command, time_limit=time_limit, grid=grid)


def gui(code, *, time_limit=60, grid=None):
    command = f"python3 <<'PY'\nimport pyautogui\n{code}\nPY"
    return Action(name="bash", kind="gui", command=command, time_limit=time_limit, grid=grid)


def output_of(desktop, command):
    """What an agent's command printed. It must succeed."""
    completed = desktop.run(bash(command), screenshot=False).completed
    assert completed.exit_code == 0, completed
    return completed.output


def pixels(png):
    return Image.open(io.BytesIO(png)).convert("RGB")


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
