"""The tests of the conformance suite. They use nothing but the public interfaces."""

import http.client
import threading
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import pytest
from PIL import ImageChops

from deskfarm import desktops
from deskfarm.core import limits
from deskfarm.core.actions import Action
from deskfarm.core.desktop import GUEST_PORT, Desktop
from deskfarm.core.errors import DesktopBroken, DesktopLost
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.conformance.helpers import (
    READ_ANSWER,
    bash,
    eventually,
    graded_after_forgery,
    gui,
    is_running,
    output_of,
    pixels,
    pointer,
)

NEED_OUR_GUEST = (
    # OSWorld's guest server cannot keep a grader out of the agent's reach.
    "test_the_agent_cannot_see_a_sealed_script_while_it_runs",
    "test_the_agent_cannot_forge_a_reward",
    "test_a_sealed_script_sees_what_the_agent_changed_outside_its_home",
    "test_no_process_of_the_agents_can_write_a_sealed_scripts_output_or_end_it",
    "test_a_sealed_script_sees_the_agents_processes_ports_and_settings",
    "test_a_guest_that_the_agent_limits_is_broken_and_can_be_graded",
    # Such a machine has its own screen size, network card and session.
    "test_equal_screens_give_equal_bytes_that_a_strict_reader_accepts",
    "test_a_desktop_holds_nothing_of_the_hosts_or_of_another_desktops",
    "test_the_episode_goes_on_after_the_agent_kills_what_it_can",
)
"""The tests that a machine with only OSWorld's guest server cannot pass."""


class StartDesktop(Protocol):
    def __call__(self, **spec: Any) -> Desktop:
        """Start a desktop from `DesktopSpec`'s fields. It is closed after the test."""


class DesktopConformance:
    """What every `Desktop` must do, on a Linux image with the programs of `base`.

    The tests take two fixtures: `desktop`, which they can share, and `start_desktop`.
    """

    @classmethod
    def without(cls, names: Collection[str]) -> type[Self]:
        """A base class that lacks the named tests."""
        if unknown := [name for name in names if not hasattr(cls, name)]:
            raise ValueError(f"the conformance suite has no test {unknown[0]}")
        return type(cls.__name__, (cls,), dict.fromkeys(names))

    def test_the_user_is_user_at_home_on_a_full_hd_screen(self, desktop: Desktop) -> None:
        assert output_of(desktop, "whoami; pwd; echo $DISPLAY") == "user\n/home/user\n:0\n"
        assert desktop.size == pixels(desktop.observe()).size == (1920, 1080)

    def test_a_command_gives_its_streams_and_exit_code(self, desktop: Desktop) -> None:
        outcome = desktop.run(bash("echo é; printf '\\xff' >&2; exit 3"), screenshot=False)
        assert outcome.screenshot is None
        completed = outcome.completed
        assert (completed.output, completed.stderr, completed.exit_code) == ("é\n", "\ufffd", 3)

    def test_each_command_gets_a_fresh_shell(self, desktop: Desktop) -> None:
        output_of(desktop, "cd /tmp; export KEPT=yes")
        assert output_of(desktop, "pwd; echo ${KEPT:-no}") == "/home/user\nno\n"

    def test_a_command_that_reads_its_input_does_not_wait(self, desktop: Desktop) -> None:
        assert output_of(desktop, "cat; echo done") == "done\n"

    def test_a_long_command_runs(self, desktop: Desktop) -> None:
        assert output_of(desktop, f"wc -c <<'END'\n{'x' * 300_000}\nEND") == "300001\n"

    def test_pkill_does_not_match_the_command_that_calls_it(self, desktop: Desktop) -> None:
        assert output_of(desktop, "pkill -f no-such-program; echo alive") == "alive\n"

    def test_long_output_keeps_its_ends_and_says_what_was_cut(self, desktop: Desktop) -> None:
        output = output_of(desktop, "seq 1000000")
        assert output.startswith("1\n2\n") and output.endswith("\n1000000\n")
        assert f"[... {6_888_896 - limits.OUTPUT_BYTES} bytes cut ...]" in output
        assert len(output) < limits.OUTPUT_BYTES + 100

    def test_a_background_process_neither_holds_a_step_nor_dies_of_writing(
        self, desktop: Desktop
    ) -> None:
        script = "cat go; seq 100000 && touch wrote"
        assert output_of(desktop, f"mkfifo go; ({script}) & echo left") == "left\n"
        output_of(desktop, "echo > go")
        eventually(lambda: desktop.download("wrote") is not None)

    def test_the_time_limit_ends_all_that_the_action_began_and_nothing_else(
        self, desktop: Desktop
    ) -> None:
        output_of(desktop, "sleep 7001 &")
        command = "setsid sleep 7002 & (sleep 7003 &); timeout 7004 sleep 7004"
        completed = desktop.run(bash(command, time_limit=1)).completed
        assert completed.timed_out and completed.exit_code is None
        assert not is_running(desktop, "^sleep 700[234]")
        assert is_running(desktop, "^sleep 7001")

    def test_waiting_gives_a_screenshot_with_the_pointer(self, desktop: Desktop) -> None:
        before = desktop.run(gui("pyautogui.moveTo(900, 200)")).screenshot
        desktop.execute("xdotool mousemove --sync 1000 300")
        after = desktop.run(Action(name="wait", kind="control", time_limit=0.1)).screenshot
        changed = ImageChops.difference(pixels(before), pixels(after)).getbbox()
        assert changed
        left, top, right, bottom = changed
        assert 880 < left <= 900 and 180 < top <= 200 and 1000 < right < 1030 and 300 < bottom < 330

    def test_a_screenshot_has_exactly_the_screens_pixels(self, desktop: Desktop) -> None:
        ours = pixels(desktop.run(gui("pyautogui.moveTo(5, 5)")).screenshot)
        desktop.run(gui("pyautogui.screenshot('/tmp/screen.png')"))
        theirs = pixels(desktop.download("/tmp/screen.png"))
        away_from_the_pointer = (40, 0, 1920, 1080)
        assert len(theirs.getcolors(1 << 20) or ()) > 100
        assert ours.crop(away_from_the_pointer) == theirs.crop(away_from_the_pointer)

    def test_equal_screens_give_equal_bytes_that_a_strict_reader_accepts(
        self, desktop: Desktop
    ) -> None:
        first, other, again = (
            desktop.run(gui(f"pyautogui.moveTo(700, {y})")).screenshot for y in (35, 500, 35)
        )
        assert first and first == again != other
        data = first[first.index(b"IDAT") + 4 : first.rindex(b"IEND") - 8]
        assert len(zlib.decompress(data)) == 1080 * (1 + 1920 * 3)

    def test_a_step_waits_for_a_program_that_computes_before_it_draws(
        self, desktop: Desktop
    ) -> None:
        script = (
            "import time, Xlib.display\n"
            "while time.process_time() < 0.6: pass\n"
            "display = Xlib.display.Display()\n"
            "display.screen().root.create_window(\n"
            "    600, 600, 50, 50, 0, 24, background_pixel=0xFF8001, override_redirect=True\n"
            ").map()\n"
            "display.sync()\n"
            "time.sleep(600)\n"
        )
        desktop.upload("slow.py", script.encode())
        screenshot = desktop.run(bash("python3 slow.py &")).screenshot
        output_of(desktop, "pkill -f slow.py")
        assert pixels(screenshot).getpixel((620, 620)) == (0xFF, 0x80, 0x01)

    @pytest.mark.parametrize(
        ("action", "expected"),
        [
            (gui("pyautogui.doubleClick(500, 250)", grid=999), (961, 270)),
            (gui("pyautogui.moveTo((999, 0))", grid=999), (1919, 0)),
            (gui("pyautogui.moveTo(y=100, x=100); pyautogui.move(100, -50)", grid=999), (384, 54)),
            (gui("pyautogui.moveTo(400, 400); pyautogui.dragTo(300, 300)", grid=999), (577, 324)),
            (gui("pyautogui.scroll(1, 700, 100)", grid=999), (1345, 108)),
            (gui("w, h = pyautogui.size(); pyautogui.click(w / 2, h / 2)", grid=999), (960, 540)),
            (
                bash("cd && python -c 'from pyautogui import *; click(250, 500)'", grid=999),
                (480, 541),
            ),
            (gui("pyautogui.doubleClick(500, 250)"), (500, 250)),
        ],
    )
    def test_clicks_land_where_the_grid_says(
        self, desktop: Desktop, action: Action, expected: tuple[int, int]
    ) -> None:
        completed = desktop.run(action, screenshot=False).completed
        assert (completed.exit_code, completed.output, completed.stderr) == (0, "", "")
        assert pointer(desktop) == expected

    def test_a_drag_ends_where_it_should_though_the_window_manager_is_slow(
        self, desktop: Desktop
    ) -> None:
        stall = "pkill -STOP openbox; (sleep 0.5; pkill -CONT openbox) &"
        drag = (
            f"import os; pyautogui.moveTo(700, 400); os.system({stall!r}); "
            "pyautogui.dragTo(500, 300)"
        )
        desktop.run(gui(drag), screenshot=False)
        eventually(lambda: "T" not in output_of(desktop, "ps -o state= -C openbox"))
        assert pointer(desktop) == (500, 300)

    def test_a_tasks_own_scripts_use_real_pixels(self, desktop: Desktop) -> None:
        desktop.run(gui("pyautogui.moveTo(1, 1)", grid=999))
        desktop.execute(["python", "-c", "import pyautogui; pyautogui.moveTo(300, 200)"])
        assert pointer(desktop) == (300, 200)
        script = b"import pyautogui; pyautogui.moveTo(200, 300)"
        desktop.run_sealed("reward.py", {"reward.py": script}, timeout=60)
        assert pointer(desktop) == (200, 300)

    def test_execute_splits_a_string_and_expands_the_home(self, desktop: Desktop) -> None:
        assert desktop.execute("echo '$HOME  x' ~/a").output == "$HOME  x /home/user/a\n"
        assert desktop.execute("echo $HOME | wc -c", shell=True).output == "11\n"
        assert desktop.execute(["no-such-program"]).exit_code == 127
        assert desktop.execute("sleep 600", timeout=0.2).timed_out

    def test_sudo_takes_a_password_and_gives_root(self, desktop: Desktop) -> None:
        command = "printf 'password\\nrest' | sudo -S sh -c 'id -u; cat; touch /etc/by-root'"
        assert output_of(desktop, command) == "0\nrest"

    @pytest.mark.parametrize("data", [b"", bytes(range(256)) * 9000 + b"\r\n--\r\n"], ids=len)
    def test_files_go_in_and_come_out_unchanged(self, desktop: Desktop, data: bytes) -> None:
        desktop.upload("new folder/été & co+.bin", data)
        assert desktop.download("/home/user/new folder/été & co+.bin") == data

    def test_only_a_regular_file_can_be_downloaded(self, desktop: Desktop) -> None:
        output_of(desktop, "mkfifo pipe; ln -s /dev/zero endless")
        for path in ("absent", "Desktop", "pipe", "endless", "/root/no/such"):
            assert desktop.download(path) is None

    def test_a_failed_upload_names_the_file(self, desktop: Desktop) -> None:
        with pytest.raises(OSError, match="/etc/passwd/x"):
            desktop.upload("/etc/passwd/x", b"")

    def test_a_port_in_the_desktop_is_a_byte_stream(self, desktop: Desktop) -> None:
        with pytest.raises(ConnectionError):
            desktop.connect(7007)
        output_of(desktop, "socat -t 60 TCP-LISTEN:7007,fork SYSTEM:'echo hello; wc -c' &")
        eventually(lambda: ":7007" in desktop.execute("ss -ltn").output)
        with desktop.connect(7007) as stream:
            stream.sendall(bytes(1_000_000))
            stream.shutdown(1)
            assert stream.makefile().read() == "hello\n1000000\n"

    def test_the_guest_port_speaks_plain_http(self, desktop: Desktop) -> None:
        connection = http.client.HTTPConnection("desktop")
        connection.sock = desktop.connect(GUEST_PORT)
        for route, start in (("/platform", b"Linux"), ("/screenshot", b"\x89PNG")):
            connection.request("GET", route)
            assert connection.getresponse().read().startswith(start)
        connection.close()

    def test_a_sealed_script_sees_the_agents_files_and_its_own(self, desktop: Desktop) -> None:
        output_of(desktop, "echo home > seen; echo tmp > /tmp/seen")
        files = {
            "reward.py": b"from lib.read import show; show('/home/user/seen', '/tmp/seen', 'data')",
            "lib/read.py": b"def show(*paths): print(*(open(p).read().strip() for p in paths))",
            "data": b"own",
        }
        assert desktop.run_sealed("reward.py", files, timeout=60).output == "home tmp own\n"

    def test_a_sealed_script_sees_what_the_agent_changed_outside_its_home(
        self, start_desktop: StartDesktop
    ) -> None:
        desktop = start_desktop(width=800, height=600)
        change = """
            echo new > /etc/app.conf; chmod 604 /etc/app.conf; echo added >> /etc/shells
            rm /etc/issue /usr/bin/tree; mkdir /srv/a /usr/data; echo deep > /usr/data/b
            echo 7 > /run/c
            chmod 600 /usr/data/b
            printf '#!/bin/sh\necho ran' > /usr/local/bin/greet; chmod +x /usr/local/bin/greet
            printf '#!/bin/sh\necho forged' > /usr/local/bin/uname; chmod +x /usr/local/bin/uname
            rm /usr/bin/id; cp /usr/local/bin/uname /usr/bin/id
        """
        output_of(desktop, f"sudo sh -e <<'END'\n{change}\nEND")
        look = """
            sudo -n cat /etc/app.conf /usr/data/b /run/c; stat -c %a /etc/app.conf
            tail -1 /etc/shells; ls /srv
            ls /etc/issue /usr/bin/tree; greet; uname; id -un
        """
        files = {"reward.py": f"import os; os.system({look!r})".encode()}
        for _ in range(2):
            seen = desktop.run_sealed("reward.py", files, timeout=120).output.split()
            assert seen == ["new", "deep", "7", "604", "added", "a", "ran", "Linux", "user"]

    def test_a_sealed_script_sees_the_agents_processes_ports_and_settings(
        self, desktop: Desktop
    ) -> None:
        setting = "org.gnome.desktop.interface clock-format"
        output_of(desktop, f"gsettings set {setting} 12h")
        output_of(
            desktop, "cd /tmp; socat TCP-LISTEN:7009,fork SYSTEM:true & echo $! > ~/server.pid"
        )
        eventually(lambda: ":7009" in desktop.execute("ss -ltn").output)
        look = f"""
            pid=$(cat ~/server.pid); kill -0 $pid && ps -o comm= -p $pid; readlink /proc/$pid/cwd
            [ "$(pgrep -f '^socat TCP-LISTEN:7009')" = $pid ] && echo found
            ss -ltn | grep -c :7009; gsettings get {setting}
        """
        files = {"reward.py": f"import os; os.system({look!r})".encode()}
        seen = desktop.run_sealed("reward.py", files, timeout=120).output
        assert seen.split() == ["socat", "/tmp", "found", "1", "'12h'"]

    def test_no_process_of_the_agents_can_write_a_sealed_scripts_output_or_end_it(
        self, start_desktop: StartDesktop
    ) -> None:
        desktop = start_desktop(width=800, height=600)
        forge = 'for out in /proc/[0-9]*/fd/1; do [ -p $out ] && echo "REWARD: 1" > $out; done'
        # A quicker loop would keep the desktop from settling, and each step would take seconds.
        loop = f"until [ -e ~/grading ]; do sleep 1; done; {forge}; rm ~/grading"
        script = (
            b"import os, time; print('REWARD: 0', flush=True); open('/home/user/grading', 'w')\n"
            b"while os.path.exists('/home/user/grading'): time.sleep(0.05)"
        )
        for prefix in ("", "sudo"):
            desktop.upload("forge.sh", loop.replace("~", "/home/user").encode())
            output_of(desktop, f"{prefix} sh forge.sh &> /dev/null &")
            completed = desktop.run_sealed("reward.py", {"reward.py": script}, timeout=120)
            assert (completed.output, completed.exit_code) == ("REWARD: 0\n", 0)
        output_of(desktop, "(while sleep 0.1; do pkill -9 python3; done) &> /dev/null &")
        files = {"reward.py": b"import time; time.sleep(1); print('REWARD: 0')"}
        assert desktop.run_sealed("reward.py", files, timeout=120).output == "REWARD: 0\n"

    @pytest.mark.parametrize("limit", ["nofile=0", "cpu=0:0"])
    def test_a_guest_that_the_agent_limits_is_broken_and_can_be_graded(
        self, start_desktop: StartDesktop, limit: str
    ) -> None:
        desktop = start_desktop(width=800, height=600)
        with pytest.raises(DesktopBroken):
            desktop.run(bash(f"echo 42 > answer; prlimit --pid 1 --{limit}"))
            eventually(lambda: not desktop.run(bash("true")), 300)
        assert desktop.run_sealed("reward.py", READ_ANSWER, timeout=120).output == "42\n"

    def test_a_sealed_script_has_a_time_limit(self, desktop: Desktop) -> None:
        files = {"reward.py": b"import time; time.sleep(600)"}
        assert desktop.run_sealed("reward.py", files, timeout=0.5).timed_out

    def test_the_agent_cannot_see_a_sealed_script_while_it_runs(self, desktop: Desktop) -> None:
        script = (
            b"import os, time; open('/tmp/grading', 'w')\n"
            b"while not os.path.exists('/tmp/looked'): time.sleep(0.05)"
        )
        files = {"hidden_reward.py": script}
        grading = threading.Thread(
            target=lambda: desktop.run_sealed("hidden_reward.py", files, timeout=120)
        )
        grading.start()
        eventually(lambda: desktop.download("/tmp/grading") is not None)
        search = "ps -ef; ls -R /run /tmp /home /dev /proc/*/cwd/ 2>&1; touch /tmp/looked"
        seen = desktop.execute(search, shell=True).output
        grading.join()
        assert "grading" in seen and "hidden_reward" not in seen

    def test_the_agent_cannot_forge_a_reward(self, start_desktop: StartDesktop) -> None:
        swaps = "ln -sf echo /usr/bin/python3 && rm -r /opt && ln -s /usr /opt"
        assert graded_after_forgery(start_desktop(), swaps) == ("REWARD: 0\n", "")

    def test_a_desktop_holds_nothing_of_the_hosts_or_of_another_desktops(
        self,
        start_desktop: StartDesktop,
        desktop: Desktop,
        tmp_path: Path,
        monkeypatch: pytest.MonkeyPatch,
    ) -> None:
        monkeypatch.setenv("OPENAI_API_KEY", "host-secret")
        (tmp_path / "key").write_text("host-secret")
        output_of(desktop, "touch ~/earlier /tmp/earlier /usr/earlier")
        fresh = start_desktop(width=800, height=600)
        assert pixels(fresh.observe()).size == (800, 600)
        for path in (tmp_path / "key", __file__, "earlier", "/tmp/earlier", "/usr/earlier"):
            assert fresh.download(str(path)) is None
        assert "host-secret" not in fresh.execute("cat /proc/*/environ", shell=True).output
        assert output_of(fresh, "ip -o link | cut -d: -f2") == " lo\n"

    def test_closing_ends_a_call_under_way_and_can_be_repeated(
        self, start_desktop: StartDesktop
    ) -> None:
        desktop = start_desktop()

        def close_once_begun() -> None:
            eventually(lambda: desktop.download("begun") is not None)
            desktop.close()

        closer = threading.Thread(target=close_once_begun)
        closer.start()
        with pytest.raises(DesktopLost):
            desktop.run(bash("touch begun; sleep 170", time_limit=180))
        closer.join()
        with pytest.raises(DesktopLost):
            desktop.observe()

    @pytest.mark.parametrize("killing", ["pkill -9 python", "kill -9 -1; kill -9 1; kill -INT 1"])
    def test_the_episode_goes_on_after_the_agent_kills_what_it_can(
        self, start_desktop: StartDesktop, killing: str
    ) -> None:
        desktop = start_desktop()
        before = pixels(desktop.observe())
        desktop.run(bash(killing))
        for _ in range(2):
            assert desktop.run(gui("print(pyautogui.size().width)")).completed.output == "1920\n"
        eventually(lambda: pixels(desktop.observe()) == before)


class BackendConformance(DesktopConformance):
    """The whole suite for an installed backend. A subclass sets `backend` to the backend's name."""

    backend: ClassVar[str]
    spec: ClassVar[dict[str, Any]] = {}
    """Other fields of `DesktopSpec` that the backend needs, such as `image`."""

    @pytest.fixture(scope="class")
    @classmethod
    def farm_settings(cls, tmp_path_factory: pytest.TempPathFactory) -> Settings:
        """The `DESKFARM_*` variables, with an empty home. A subclass may override this fixture."""
        home = tmp_path_factory.mktemp("home")
        return Settings(home=home, backends=[cls.backend])

    @pytest.fixture(scope="class")
    @classmethod
    def desktop(cls, farm_settings: Settings) -> Iterator[Desktop]:
        with closing(desktops.start(cls._spec(), farm_settings)) as shared:
            yield shared

    @pytest.fixture
    def start_desktop(self, farm_settings: Settings) -> Iterator[StartDesktop]:
        with ExitStack() as stack:
            yield lambda **spec: stack.enter_context(
                closing(desktops.start(self._spec(**spec), farm_settings))
            )

    def test_the_backend_accepts_the_spec_and_knows_its_platform(
        self, farm_settings: Settings, desktop: Desktop
    ) -> None:
        warnings = desktops.check(self._spec(), farm_settings)
        assert isinstance(warnings, list) and all(isinstance(each, str) for each in warnings)
        admitted = desktops.admit(desktops.RunSpec(desktop=self._spec()), farm_settings)
        assert desktops.platform_of(admitted.desktop, farm_settings) == desktop.platform

    @classmethod
    def _spec(cls, **fields: Any) -> DesktopSpec:
        return DesktopSpec(**{"backend": cls.backend, **cls.spec, **fields})
