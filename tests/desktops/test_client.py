"""A real guest, behind a connection that loses things."""

import json

import pytest

from deskfarm.core.desktop import GuestReply
from deskfarm.desktops import channel
from tests.support.desktops import bash, pixels


def tamper_once(monkeypatch, change):
    post, pending = channel.post, [change]

    def tampering(*arguments):
        return pending.pop()(lambda: post(*arguments)) if pending else post(*arguments)

    monkeypatch.setattr(channel, "post", tampering)


def lose_request(send):
    raise ConnectionResetError


def lose_reply(send):
    send()
    raise ConnectionResetError


def lose_screenshot(send):
    return GuestReply(200, send().body.partition(b"\n")[0] + b"\n")


@pytest.mark.parametrize("loss", [lose_request, lose_reply, lose_screenshot])
def test_an_action_runs_once_whatever_is_lost(shared_desktop, monkeypatch, loss):
    tamper_once(monkeypatch, loss)
    outcome = shared_desktop.run(bash(f"echo ran | tee -a {loss.__name__}"))
    assert outcome.completed.output == "ran\n"
    assert pixels(outcome.screenshot).size == shared_desktop.size
    assert shared_desktop.download(loss.__name__) == b"ran\n"


def test_an_id_never_runs_again_even_while_it_runs_or_long_after(shared_desktop):
    command = "echo ran >> once; sleep 0.5; cat once"
    step = {"id": "once", "command": command, "seconds": 60, "output_bytes": 99}
    with pytest.raises(TimeoutError):
        channel.post(shared_desktop.dial, "/step", json.dumps(step).encode(), channel.JSON, 0.1)
    assert b'"output": "ran\\n"' in shared_desktop.call("/step", step).body
    shared_desktop.observe()
    assert shared_desktop.call("/step", step).status == 410
    assert shared_desktop.download("once") == b"ran\n"
