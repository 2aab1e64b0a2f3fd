"""The client of OSWorld's guest API, against such a server in a sandbox, for speed."""

import json
import socket
import threading
from contextlib import contextmanager

import pytest

from deskfarm.core.errors import DesktopBroken, DesktopLost, Unscorable
from deskfarm.desktops import channel
from deskfarm.desktops.client import GuestClient
from deskfarm.desktops.conformance import NEED_OUR_GUEST
from deskfarm.desktops.osworld_guest.linux import OSWorldGuestClient
from deskfarm.desktops.vm.gateway import GuestRoutes
from deskfarm.guest import web
from tests.desktops.conformance import chosen
from tests.support.desktops import bash, eventually, gui, output_of, pixels, running
from tests.support.machines import SERVER_PORT, serve_osworld_guest

pytestmark = pytest.mark.slow

Chosen = chosen(
    [
        "test_a_command_gives_its_streams_and_exit_code",
        "test_a_long_command_runs",
        "test_a_kernel_keeps_its_variables_and_its_tools_reach_the_model",
        "test_a_background_process_neither_holds_a_step_nor_dies_of_writing",
        "test_the_time_limit_ends_all_that_the_action_began_and_nothing_else",
        "test_a_step_waits_for_a_program_that_computes_before_it_draws",
        "test_waiting_gives_a_screenshot_with_the_pointer",
        "test_a_screenshot_has_exactly_the_screens_pixels",
        "test_clicks_land_where_the_grid_says",
        "test_execute_splits_a_string_and_expands_the_home",
        "test_files_go_in_and_come_out_unchanged",
        "test_only_a_regular_file_can_be_downloaded",
        "test_a_port_in_the_desktop_is_a_byte_stream",
        "test_the_guest_port_speaks_plain_http",
        "test_a_sealed_script_sees_the_agents_files_and_its_own",
    ],
    never=[*NEED_OUR_GUEST, "test_closing_ends_a_call_under_way_and_can_be_repeated"],
)


class TestThroughAPod(Chosen):
    """These go through a VM pod's routes, and so try the routes and the client at once."""


class Direct(OSWorldGuestClient):
    def __init__(self, sandbox):
        super().__init__(sandbox.size)
        self.sandbox = sandbox

    def dial(self):
        return self.sandbox.connect(SERVER_PORT)

    def dial_port(self, port):
        return self.sandbox.connect(port)

    def fault(self, symptom):
        kind = DesktopBroken if self.agent_has_acted else DesktopLost
        return self.activity.review(kind(symptom))

    def close(self):
        self.sandbox.close()


class Relayed(GuestClient):
    """As a worker sees OSWorld's guest through a VM pod."""

    def __init__(self, direct):
        super().__init__(direct.size)
        self._direct = direct
        self._routes = GuestRoutes(direct).routes()

    def dial(self):
        near, far = socket.socketpair()
        threading.Thread(target=web.serve_connection, args=(far, self._routes), daemon=True).start()
        return near

    def fault(self, symptom):
        return DesktopLost(symptom)

    def run_sealed(self, script, files, *, timeout):
        return self._direct.run_sealed(script, files, timeout=timeout)

    def close(self):
        self._direct.close()


@contextmanager
def serving():
    with running() as sandbox:
        serve_osworld_guest(sandbox)
        direct = Direct(sandbox)
        direct.retry(lambda: channel.get(direct.dial, "/platform", 60), 120)
        yield direct


@pytest.fixture(scope="module")
def direct():
    with serving() as started:
        yield started


@pytest.fixture(scope="module")
def desktop(direct):
    return Relayed(direct)


def test_an_action_whose_reply_is_lost_runs_once_and_is_reported(direct):
    completed = direct.run(bash("echo 2 > /tmp/lost-replies; echo x >> once; echo ran")).completed
    assert (completed.output, completed.exit_code) == ("ran\n", 0)
    assert (direct.download("once"), direct.download("/tmp/lost-replies")) == (b"x\n", b"0")


def test_steps_leak_no_connection_to_x_and_the_servers_own_screenshot_does(direct):
    assert pixels(direct.run(bash("true")).screenshot).size == (1920, 1080)
    assert direct.observe() and channel.get(Relayed(direct).dial, "/screenshot", 60).status == 200
    assert direct.download("/tmp/leaked") is None
    channel.get(direct.dial, "/screenshot", 60)
    assert direct.download("/tmp/leaked") == b"1"


def test_a_server_that_fails_for_a_moment_loses_no_action(direct):
    direct.sandbox.upload("/tmp/failing-commands", b"3")
    assert direct.run(bash("echo x >> alone")).screenshot
    assert direct.download("alone") == b"x\n"


def test_a_server_that_fails_is_the_agents_doing_only_if_an_action_explains_it(direct, monkeypatch):
    monkeypatch.setattr("deskfarm.desktops.osworld_guest.linux._RECOVERY_SECONDS", 0)
    client = Direct(direct.sandbox)
    try:
        client.run(bash("touch harmless"))
        direct.sandbox.upload("/tmp/failing-commands", b"999")
        with pytest.raises(Unscorable, match="its guest server failed"):
            client.run(bash("touch harmless"))
        direct.sandbox.upload("/tmp/failing-commands", b"0")
        with pytest.raises(DesktopBroken):
            client.run(bash("echo 999 > /tmp/failing-commands"))
    finally:
        direct.sandbox.upload("/tmp/failing-commands", b"0")


def test_the_episode_goes_on_after_the_agent_kills_the_server(direct):
    completed = direct.run(bash("echo x >> killed; pkill -9 python")).completed
    assert completed.exit_code == 137
    assert output_of(direct, "cat killed") == "x\n"


def test_keys_are_released_at_the_time_limit(direct):
    held = "import Xlib.display; print(sum(Xlib.display.Display().query_keymap()))"
    hold = (
        f"pyautogui.keyDown('shift'); {held}; import sys, time; sys.stdout.flush(); time.sleep(99)"
    )
    # The limit must outlast Python's start, however slow that is.
    for seconds in (1, 4, 16, 64):
        if (completed := direct.run(gui(hold, time_limit=seconds)).completed).output:
            break
    assert completed.timed_out and completed.output.split()[-1] != "0"
    assert direct.execute(["python3", "-c", held]).output == "0\n"


def test_typed_text_is_exact(direct):
    direct.call("/setup/launch", {"command": ["lxterminal", "-e", "sh -c 'head -1 > ~/typed'"]})
    reply = direct.call(
        "/setup/activate_window", {"window_name": "lxterminal", "by_class": True, "timeout": 60}
    )
    assert json.loads(reply.body)["found"]
    direct.run(gui("pyautogui.write('>><< été Жук\\n')"))
    assert eventually(lambda: direct.download("typed")).decode() == ">><< été Жук\n"
    reply = direct.call("/setup/activate_window", {"window_name": "no such", "timeout": 0})
    assert not json.loads(reply.body)["found"]


def test_results_and_graders_do_not_stay_in_the_guest(direct):
    assert direct.execute(["echo", "the-answer"]).output == "the-answer\n"
    direct.run_sealed("reward.py", {"reward.py": b"print('the-answer')"}, timeout=60)
    assert direct.execute(["grep", "-rl", "the-answer", "/dev/shm"]).output == ""


def test_a_desktop_that_never_settles_costs_a_capped_wait(direct):
    assert direct.run(bash("while :; do :; done & echo $! > busy")).screenshot
    output_of(direct, "kill $(cat busy)")
