"""The helper runs in other people's guests, on their Python and with none of our libraries."""

import ast
import base64
import io
import sys
import zipfile
from pathlib import Path, PurePath

import pytest

from deskfarm import guest
from deskfarm.desktops.osworld_guest.linux import OSWorldGuestClient
from deskfarm.desktops.osworld_guest.windows import WindowsClient

_ANYWHERE = {"PIL", "deskfarm_guest", *sys.stdlib_module_names}
_ONLY_UNIX = {"fcntl", "grp", "pty", "pwd", "resource", "termios"}


@pytest.mark.parametrize(
    ("client", "installed"),
    [
        (OSWorldGuestClient, _ANYWHERE | {"Xlib"}),
        (WindowsClient, _ANYWHERE - _ONLY_UNIX | {"pyautogui"}),
    ],
    ids=["linux", "windows"],
)
def test_the_helper_is_python_3_10_and_brings_every_module_that_it_imports(client, installed):
    *_, package, _ = client.helper.command({})
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(package)))
    ours, others = set(), set()
    for name in archive.namelist():
        for node in ast.walk(ast.parse(archive.read(name), feature_version=(3, 10))):
            if isinstance(node, ast.Import):
                others |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                others.add(node.module)
            elif isinstance(node, ast.ImportFrom):
                home = PurePath(name).parents[node.level - 1] / (node.module or "").replace(
                    ".", "/"
                )
                is_package = (
                    Path(guest.__file__).parent / home.relative_to(home.parts[0])
                ).is_dir()
                ours |= {home / alias.name for alias in node.names} if is_package else {home}
    assert ours and {f"{module}.py" for module in ours} <= set(archive.namelist())
    assert {module.partition(".")[0] for module in others} <= installed
