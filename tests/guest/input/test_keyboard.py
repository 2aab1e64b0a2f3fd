import ast
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.guest.input import keyboard, keys
from tests.support.desktops import bash, eventually, gui, output_of

CYRILLIC = "".join(map(chr, range(0x400, 0x482)))
TEXT = f">><< {string.punctuation} Déjà vu, Straße, 5 € — 日本語 😀 {CYRILLIC} Ünd wieder é"
HELD = "d = pyautogui.platformModule._display; print(sum(d.query_keymap()), d.screen().root.query_pointer().mask)"  # noqa: E501


@pytest.mark.parametrize("name", ["notes.txt", "form.html"])
def test_text_is_typed_exactly(shared_desktop, name):
    desktop = shared_desktop
    assert len(set(CYRILLIC)) > len(keyboard.SPARE_KEYS)
    desktop.upload(name, b"<title>form</title><textarea autofocus></textarea>")
    assert desktop.call("/setup/open_file", {"path": name}).status == 200
    desktop.run(gui(f"pyautogui.hotkey('ctrl', 'a'); pyautogui.write({TEXT!r})"))
    desktop.run(bash("true; python3 -c \"import pyautogui; pyautogui.press('ñ')\""))
    desktop.run(gui("pyautogui.hotkey('ctrl', 'a'); pyautogui.hotkey('ctrl', 'c')"))
    assert eventually(lambda: desktop.execute("xsel --clipboard").output) == TEXT + "ñ"
    desktop.execute("pkill mousepad; pkill chrome; xsel --clipboard --clear", shell=True)


def test_typing_that_runs_out_of_time_stops_and_lets_go(shared_desktop):
    desktop = shared_desktop
    desktop.run(gui("pyautogui.keyDown('shift'); pyautogui.mouseDown(900, 500)"))
    assert desktop.run(gui(HELD)).completed.output != "0 0\n"
    endless = "while True: open('typed', 'a').write('a'); pyautogui.keyDown('a')"
    assert desktop.run(gui(endless, time_limit=1)).completed.timed_out
    typed = desktop.download("typed")
    assert desktop.run(gui(HELD)).completed.output == "0 0\n"
    assert desktop.download("typed") == typed


@pytest.mark.parametrize(
    "call",
    [
        "hotkey('ctrl', 'bogus')",
        "hotkey(['ctrl', 'bogus'])",
        "hotkey(keys=['ctrl', 'bogus'])",
        "hotkey('ctrl+s')",
        "press(keys='shift left')",
        "press('browserback')",
        "keyDown('bogus')",
        "keyUp('bogus')",
        "hold(['shift', 'bogus']).__enter__()",
        "write(['a', 'bogus'])",
        "typewrite('a\\x07')",
    ],
)
def test_a_key_that_cannot_be_pressed_is_an_error_and_leaves_none_held(shared_desktop, call):
    code = f"try: pyautogui.{call}\nfinally: {HELD}"
    completed = shared_desktop.run(gui(code), screenshot=False).completed
    assert (completed.exit_code, completed.output) == (1, "0 0\n")
    assert "there is no key" in completed.stderr.splitlines()[-1]


def test_a_tasks_own_script_may_name_an_unknown_key_as_upstream(shared_desktop):
    argv = ["python3", "-c", "import pyautogui; pyautogui.press('bogus')"]
    assert shared_desktop.execute(argv).exit_code == 0


def test_every_name_of_pyautoguis_is_known_and_every_key_is_one_of_its_names(shared_desktop):
    printed = shared_desktop.run(gui("print(pyautogui.KEY_NAMES)")).completed.output
    names = ast.literal_eval(printed)
    assert [name for name in names if keys.key_named(name) is None] == []
    assert set(keys._KEYS.values()) <= set(names)


def test_the_screen_never_blanks(shared_desktop):
    settings = " ".join(output_of(shared_desktop, "xset q").split())
    assert "timeout: 0 " in settings and "DPMS is Enabled" not in settings


@given(st.text("abéñЖж日本"), st.integers(1, 4))
def test_every_batch_finds_its_keys_whatever_came_before(text, room):
    mapped = dict.fromkeys(range(room), 0)
    batches = list(keyboard.batches(text, room))
    assert "".join(batches) == text
    for batch in batches:
        wanted = set(filter(None, map(keyboard.keysym_of, batch)))
        mapped |= keyboard.assign(wanted, mapped)
        assert wanted <= set(mapped.values())


def test_a_character_stays_mapped_while_there_is_another_key():
    volume_up = 0x1008FF13
    assert keyboard.assign([0xF1, 0xE4], {1: 0xE9, 2: volume_up, 3: 0}) == {3: 0xF1, 2: 0xE4}
