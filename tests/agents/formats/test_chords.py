import json
import string

import pytest

from deskfarm.agents.formats.chords import chord
from deskfarm.core.errors import Unparseable

CTRL_A = [
    *("ctrl+a", "ctrl a", "ctrl + a", "Ctrl+A", "ctrl-a", "ctrl, a", "Control+KeyA", "[ctrl, a]"),
    *("['ctrl', 'a']", "('ctrl', 'a')", "'ctrl+a'", "['ctrl+a']"),
    *map(json.dumps, (["ctrl", "a"], ["ctrl+a"], [["ctrl", "a"]], [" ctrl", "a "])),
    *map(json.dumps, (["['ctrl", "a']"], ['["ctrl', 'a"]'], ["keys=[ctrl", "a]"])),
    *map(json.dumps, (["['ctrl', 'a']"], ['["ctrl", "a"]'], ["['ctrl'", "'a']"], '["ctrl", "a"]')),
]


@pytest.mark.parametrize("text", CTRL_A)
def test_every_spelling_of_a_shortcut_reads_the_same(text):
    assert chord(text) == ["ctrl", "a"]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("page down", "pagedown"),
        ("ctrl page up", "ctrl pageup"),
        ("Ctrl+Page Down", "ctrl pagedown"),
        ("ctrl+shift+left arrow", "ctrl shift left"),
        ("shift left", "shift left"),
        ("ctrl-right", "ctrl right"),
        ("right shift", "shiftright"),
        ("caps lock", "capslock"),
        ("Control_R+Next", "ctrlright pagedown"),
        ("Super_L+period", "winleft ."),
        ("KP_Enter", "enter"),
        ("alt F4", "alt f4"),
        ("[1]", "1"),
        ("A", "A"),
        ("é", "é"),
    ],
)
def test_keys_are_known_by_their_other_names(text, keys):
    assert chord(text) == keys.split()


@pytest.mark.parametrize("sign", string.punctuation)
def test_a_sign_is_a_key_too(sign):
    for text in (f"ctrl+{sign}", f"ctrl {sign}", json.dumps(["ctrl", sign])):
        assert chord(text) == ["ctrl", sign]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "ctrl+",
        "ctrl+bogus",
        "hello",
        "[null]",
        '["ctrl", ""]',
        '["ctrl", "[]"]',
        "\0",
        "ctrl+a Delete",
        '["ctrl+a", "Delete"]',
        "[" * 299,
    ],
)
def test_what_names_no_key_is_an_error(text):
    with pytest.raises(Unparseable):
        chord(text)
