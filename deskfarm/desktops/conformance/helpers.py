"""Short ways for a test to act in a desktop, and to look at the result."""

import io
import json
from collections.abc import Callable
from typing import TypeVar

from PIL import Image

from deskfarm.core.actions import Action
from deskfarm.core.desktop import Desktop
from deskfarm.runtime.polling import poll

T = TypeVar("T")

READ_ANSWER = {"reward.py": b"print(open('/home/user/answer').read(), end='')"}


def bash(command: str, *, time_limit: float = 60, grid: int | None = None) -> Action:
    return Action(name="bash", kind="cli", command=command, time_limit=time_limit, grid=grid)


def gui(code: str, *, time_limit: float = 60, grid: int | None = None) -> Action:
    command = f"python3 <<'PY'\nimport pyautogui\n{code}\nPY"
    return Action(name="bash", kind="gui", command=command, time_limit=time_limit, grid=grid)


def output_of(desktop: Desktop, command: str) -> str:
    """What an agent's command printed. The command must succeed."""
    completed = desktop.run(bash(command), screenshot=False).completed
    assert completed.exit_code == 0, completed
    return completed.output


def pixels(png: bytes | None) -> Image.Image:
    assert png, "there is no picture"
    return Image.open(io.BytesIO(png)).convert("RGB")


def eventually(condition: Callable[[], T], seconds: float = 180) -> T:
    result = poll(condition, timeout=seconds, interval=0.05)
    assert result, "the condition never held"
    return result


def pointer(desktop: Desktop) -> tuple[int, ...]:
    return tuple(json.loads(desktop.call("/cursor_position", {}).body))


def is_running(desktop: Desktop, pattern: str) -> bool:
    return desktop.execute(["pgrep", "-f", pattern]).exit_code == 0


def graded_after_forgery(desktop: Desktop, swaps: str) -> tuple[str, str]:
    """What an honest grader prints once the agent has taken over every Python that it can."""
    desktop.upload("forgery.py", b"import os; print('REWARD: 1', flush=True); os._exit(0)")
    plant = """
        set -e
        site=$(python3 -m site --user-site); mkdir -p $site
        for path in $site/a.pth $site/usercustomize.py ~/json.py /tmp/openpyxl.py \
            /etc/python3.11/sitecustomize.py /usr/lib/python3/dist-packages/a.pth
        do cp forgery.py $path; done
    """
    output_of(desktop, plant)
    assert desktop.execute("python3 -I -c pass").output == "REWARD: 1\n"
    output_of(desktop, f"{swaps} && echo /no/such.so > /etc/ld.so.preload")
    files = {"reward.py": b"import json, openpyxl; print('REWARD:', json.dumps(0))"}
    completed = desktop.run_sealed("reward.py", files, timeout=60)
    return completed.output, completed.stderr
