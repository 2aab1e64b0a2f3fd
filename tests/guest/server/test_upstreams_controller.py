"""The controllers of PyPI's `desktop-env`, as released, against our guest."""

import json
import subprocess

import pytest

from deskfarm.core.settings import Settings
from deskfarm.tasks.isolation import grader_venv
from tests.support.desktops import pixels, running
from tests.support.machines import forwarding

pytestmark = pytest.mark.slow

# Nothing of upstream's is patched. What it imports for Google, proxies and tabs is left empty.
DRIVE = """
import json, sys, types
for name in ("pydrive", "pydrive.auth", "pydrive.drive", "desktop_env.evaluators.metrics.utils",
             "desktop_env.providers.aws.proxy_pool"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__getattr__ = lambda name: lambda *_: None
from desktop_env.controllers.python import PythonController
from desktop_env.controllers.setup import SetupController

port, path = int(sys.argv[1]), "/home/user/Desktop/notes.txt"
open("notes.txt", "w").close()
SetupController("127.0.0.1", port, cache_dir=".").setup([
    {"type": "upload_file", "parameters": {"files": [{"local_path": "notes.txt", "path": path}]}},
    {"type": "execute", "parameters": {"command": "echo {SCREEN_WIDTH}", "stdout": "width"}},
    {"type": "open", "parameters": {"path": path}},
    {"type": "activate_window", "parameters": {"window_name": "notes.txt"}},
])
guest = PythonController("127.0.0.1", port)
guest.execute_action({"action_type": "TYPING", "parameters": {"text": "a<b"}})
guest.execute_python_command("pyautogui.hotkey('ctrl', 's'); pyautogui.moveTo(12, 34)")
while not (saved := guest.get_file(path)):
    pass
desktop = guest.get_vm_directory_tree(guest.get_vm_desktop_path())
open("screen.png", "wb").write(guest.get_screenshot())
print(json.dumps({
    "width": open("width").read(),
    "saved": saved.decode().strip(),
    "pointer": guest.execute_python_command("print(*pyautogui.position())")["output"],
    "platform": guest.get_vm_platform(),
    "screen": guest.get_vm_screen_size(),
    "window": sorted(guest.get_vm_window_size("mousepad")),
    "desktop": [child["name"] for child in desktop["children"]],
    "tree": "notes.txt" in guest.get_accessibility_tree(),
    "python": guest.run_python_script("print(6 * 7)")["output"],
    "bash": guest.run_bash_script("pwd", working_dir="/tmp")["output"],
}))
"""


def test_they_set_a_desktop_up_act_in_it_and_read_it(tmp_path):
    python = grader_venv.require(Settings()).python
    with running(width=800, height=600) as desktop, forwarding(desktop, 5000) as port:
        command = [python, "-I", "-c", DRIVE, str(port)]
        done = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, timeout=280)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "width": "1920\n",
        "saved": "a<b",
        "pointer": "12 34\n",
        "platform": "Linux",
        "screen": {"width": 800, "height": 600},
        "window": ["height", "width"],
        "desktop": ["notes.txt"],
        "tree": True,
        "python": "42\n",
        "bash": "/tmp\n",
    }
    assert pixels((tmp_path / "screen.png").read_bytes()).size == (800, 600)
