from unittest import mock

import pytest

from deskfarm.guest import idle
from deskfarm.guest.input import pauses


@pytest.mark.parametrize(
    ("released_at", "expected"),
    [((10, 20), ["down", "up"]), ((90, 20), ["down", "catch up", "up"])],
    ids=["click", "drag"],
)
def test_only_a_drag_waits_for_the_application_before_it_lets_go(
    monkeypatch, released_at, expected
):
    events, pyautogui = [], mock.Mock()
    x11 = pyautogui.platformModule
    x11._mouseDown = lambda *_: events.append("down")
    x11._mouseUp = lambda *_: events.append("up")
    monkeypatch.setattr(idle, "catch_up", lambda _: events.append("catch up"))
    pauses.patch(pyautogui)
    x11._mouseDown(10, 20, "left")
    x11._mouseUp(*released_at, "left")
    assert events == expected
