"""`code` behaves as the desktop build does, as far as tasks can tell."""

import json
import zipfile

import pytest

from tests.images.test_recipes import titles
from tests.support.desktops import eventually, gui, output_of, running

pytestmark = [pytest.mark.desktop, pytest.mark.slow]

USER = ".config/Code/User"


@pytest.fixture(scope="module")
def osworld():
    with running(image="osworld") as desktop:
        yield desktop


def shows(desktop, *beginnings):
    wanted = [f"{beginning} - Visual Studio Code" for beginning in beginnings]
    eventually(lambda: titles(desktop) == wanted, seconds=240)


def test_folders_files_keys_and_settings(osworld):
    keys = [{"key": "ctrl+t", "command": "editor.action.toggleMinimap"}]
    osworld.upload(f"{USER}/keybindings.json", json.dumps(keys).encode())
    osworld.upload("my project/a #1.txt", b"one\ntwo\n")
    output_of(osworld, "code --no-sandbox 'my project' && code -g 'my project/a #1.txt:2'")
    shows(osworld, "a #1.txt - my project")

    osworld.run(gui("pyautogui.write('2: ')"))
    shows(osworld, "● a #1.txt - my project")
    osworld.run(gui("pyautogui.hotkey('ctrl', 'n')"))
    shows(osworld, "Untitled-1 - my project")
    osworld.run(gui("pyautogui.hotkey('ctrl', 'w')"))
    shows(osworld, "● a #1.txt - my project")
    assert osworld.download("my project/a #1.txt") == b"one\ntwo\n"
    osworld.run(gui("pyautogui.hotkey('ctrl', 's')"))
    shows(osworld, "a #1.txt - my project")
    assert osworld.download("my project/a #1.txt") == b"one\n2: two\n"

    osworld.run(gui("pyautogui.hotkey('ctrl', 't')"))
    settings = eventually(lambda: osworld.download(f"{USER}/settings.json"))
    assert json.loads(settings) == {"editor.minimap.enabled": False}

    output_of(osworld, "pkill chrome; code 'my project' && code Documents")
    shows(osworld, "a #1.txt - my project", "Documents")
    assert not osworld.download(".config/google-chrome/Default/History")


def test_a_setting_is_saved_by_the_end_of_the_step_that_changed_it():
    """An agent may stop there, and be graded at once."""
    with running(image="osworld") as desktop:
        desktop.upload("a.txt", b"one")
        output_of(desktop, "code a.txt")
        shows(desktop, "a.txt")
        desktop.run(gui("pyautogui.hotkey('ctrl', ',')"))
        shows(desktop, "Settings")
        desktop.run(gui("pyautogui.write('@id:editor.fontSize')"))
        desktop.run(gui("pyautogui.doubleClick(514, 344)"))
        desktop.run(gui("pyautogui.write('17')"))
        saved = desktop.download(f"{USER}/settings.json") or b"{}"
        assert json.loads(saved) == {"editor.fontSize": 17}


def test_an_extension_is_installed_from_a_file(osworld, tmp_path):
    manifest = {"publisher": "lab", "name": "a", "version": "1.0.0", "engines": {"vscode": "*"}}
    with zipfile.ZipFile(tmp_path / "a.vsix", "w") as vsix:
        vsix.writestr("extension/package.json", json.dumps(manifest))
    osworld.upload("a.vsix", (tmp_path / "a.vsix").read_bytes())
    assert output_of(osworld, "code --list-extensions") == ""
    output_of(osworld, "code --install-extension a.vsix --force")
    assert output_of(osworld, "code --list-extensions --show-versions") == "lab.a@1.0.0\n"
    assert osworld.download(".vscode/extensions/lab.a-1.0.0/package.json")
