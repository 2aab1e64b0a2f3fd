"""Reserving a machine, resetting it and releasing it, with real Redis and a real guest server."""

import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from deskfarm import desktops
from deskfarm.core.errors import BadInput, Evicted, Outage, Revoked
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import attach
from deskfarm.ledger.machines import Machines
from deskfarm.ledger.scripts import Scripts
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store import open_store
from tests.support.desktops import bash, eventually, is_alive
from tests.support.machines import SMALL, attached, forwarding, machine

pytestmark = pytest.mark.desktop

LEASE_SECONDS = 600


class NeverSleeps(CancelToken):
    """Notes each sleep, and takes none."""

    def __init__(self):
        super().__init__()
        self.slept = []

    def sleep(self, seconds):
        self.slept.append((self.waiting, seconds))


@pytest.fixture(scope="module")
def sandbox():
    with machine(**SMALL) as started:
        yield started


@pytest.fixture
def lab(sandbox, redis_process, tmp_path):
    """Gives the settings of a pool, whose reset command is a script with the name as `$0`."""

    def settings(script="echo $0 >> resets", **pool):
        reset = ["env", "-C", str(tmp_path), "sh", "-c", script, "{name}"]
        pool = {"hosts": {"a": sandbox.address}, "reset": reset, **SMALL} | pool
        fields = {"home": tmp_path, "redis_url": redis_process.url, "lease_seconds": LEASE_SECONDS}
        return Settings(**fields, machines={"lab": pool})

    return settings


def ledger(settings):
    return Machines(Scripts(settings.redis_url.get_secret_value()), open_store(settings), settings)


def test_a_machine_is_waited_for_and_reset_before_each_use(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("DESKFARM_STORE_SECRET_KEY", "-secret")
    settings, cancel_token = lab("echo $0$DESKFARM_STORE_SECRET_KEY >> resets"), CancelToken()
    with attached(settings) as first, ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(attached, settings, cancel_token)
        eventually(lambda: cancel_token.waiting == "every machine of lab is leased")
        assert (tmp_path / "resets").read_text() == "a\n"
        first.close()
        with waiting.result() as second:
            first.close()
            assert second.execute("echo ours").output == "ours\n"
    assert (tmp_path / "resets").read_text() == "a\na\n"
    assert cancel_token.waiting is None and ledger(settings).describe()[0].state == "free"


def test_a_long_wait_gives_up_the_slot_and_spends_no_attempt(lab, monkeypatch):
    monkeypatch.setattr(attach, "WAIT_SECONDS", 0)
    assert ledger(lab()).reserve("a", "another worker")
    with pytest.raises(Outage, match="every machine of lab is leased"):
        attached(lab())


def test_a_machine_that_fails_its_reset_is_taken_out_and_the_next_is_used(lab, sandbox):
    with forwarding(sandbox) as port:
        hosts = {"bad": f"127.0.0.1:{port}", "good": sandbox.address}
        settings = lab("[ $0 = good ] || { echo no snapshot >&2; exit 3; }", hosts=hosts)
        with attached(settings):
            bad, good = ledger(settings).describe()
    assert (bad.state, bad.reason) == ("out", "its reset command exited with 3: no snapshot")
    assert good.state == "leased"


@pytest.mark.parametrize(
    ("pool", "reason"),
    [
        ({"script": "sleep 600", "reset_seconds": 0.1}, "did not end within 0.1 s"),
        ({"platform": "windows"}, "it runs 'linux', and its pool's platform is windows"),
        ({"width": 800}, "its screen is 640x480, and its pool's is 800x480"),
    ],
)
def test_a_pool_with_no_machine_left_says_so_and_why(lab, pool, reason):
    with pytest.raises(Outage, match="no machine of lab is in service"):
        attached(lab(**pool))
    assert reason in ledger(lab()).describe()[0].reason


def test_a_machine_whose_server_stays_away_is_taken_out(lab, monkeypatch):
    monkeypatch.setattr(attach.reset, "_run_command", lambda *_: None)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hosts = {"a": "{}:{}".format(*closed.getsockname())}
        with pytest.raises(Outage):
            attached(lab(hosts=hosts, reset_seconds=0.01))
    assert "guest server did not answer" in ledger(lab()).describe()[0].reason


def test_cancelling_ends_a_reset_and_leaves_the_machine_in_service(lab, tmp_path, redis_process):
    settings, cancel_token = (
        lab("echo $$ > new; mv new pid; sleep 600", reset_seconds=3600),
        CancelToken(),
    )
    with ThreadPoolExecutor(1) as thread:
        starting = thread.submit(attached, settings, cancel_token)
        eventually((tmp_path / "pid").exists)
        command = psutil.Process(int((tmp_path / "pid").read_text()))
        outlasts_the_command = redis_process.client.ttl("df:machine:a") > 3600
        cancel_token.revoke()
        assert isinstance(starting.exception(), Revoked) and outlasts_the_command
    eventually(lambda: not is_alive(command))
    assert ledger(settings).describe()[0].state == "free"


def test_after_a_wipe_the_old_holder_is_cut_off_and_outwaited(lab, redis_process, sandbox):
    cancel_token = NeverSleeps()
    with attached(lab()) as old, ThreadPoolExecutor(1) as thread:
        under_way = thread.submit(old.run, bash("touch begun; sleep 170", time_limit=180))
        eventually(lambda: sandbox.download("begun") is not None)
        redis_process.client.flushall()
        assert isinstance(under_way.exception(), Evicted)
        with attached(lab(), cancel_token):
            with pytest.raises(Evicted):
                old.run(bash("touch late"))
            old.close()
            assert ledger(lab()).describe()[0].state == "leased"
    assert sandbox.download("late") is None
    assert cancel_token.slept == [("reclaiming the machine a", LEASE_SECONDS)]


def test_a_port_of_the_machine_is_reached_where_the_operator_mapped_it(lab, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = {9222: server.getsockname()[1], 8080: closed.getsockname()[1]}
        ports[5000] = int(sandbox.address.rpartition(":")[2])
        with attached(lab(hosts={"a": {"host": "127.0.0.1", "ports": ports}})) as desktop:
            with desktop.connect(9222) as stream, server.accept()[0] as accepted:
                stream.sendall(b"!")
                assert accepted.recv(1) == b"!"
            with pytest.raises(ConnectionError, match="port 8080 of the machine a"):
                desktop.connect(8080)


def test_a_reset_command_that_is_not_installed_is_named_before_the_run(lab):
    spec = DesktopSpec(backend="attach", image="lab", **SMALL)
    with pytest.raises(BadInput, match=r"DESKFARM_MACHINES: lab\.reset: cannot run \./a\.sh"):
        desktops.check(spec, lab(reset=["./{name}.sh"]))


def test_a_reset_command_that_a_worker_lacks_takes_no_machine_out(lab):
    with pytest.raises(Outage, match=r"cannot run \./a\.sh"):
        attached(lab(reset=["./{name}.sh"]))
    assert ledger(lab()).describe()[0].state == "free"
