"""The listener, a canary and a pod's check, on loopback. tests/cluster adds a firewall."""

import errno
import socket
import threading
from contextlib import closing, suppress

import pytest

from deskfarm.core.errors import BadInput, DesktopLost, Outage
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.isolation import install_check, survey
from deskfarm.desktops.isolation.guard import IsolationGuard
from deskfarm.desktops.isolation.listener import CanaryReport, Listener, node_states
from deskfarm.desktops.pod.isolation import obstacle
from deskfarm.guest import web
from deskfarm.guest.init import canary
from deskfarm.protocol.runs import Submission
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.scheduler.provenance import provenance_of
from deskfarm.store import open_store, retrying
from deskfarm.workers.pool import WarmPool

POD = DesktopSpec(backend="pod")


class Cluster:
    """One node's canary, and a listener that has surveyed it."""

    def __init__(self, grace_seconds=0):
        self.canary, self.server = (socket.create_server(("127.0.0.1", 0)) for _ in range(2))
        threading.Thread(target=self._serve_canary, daemon=True).start()
        self.listener = Listener(self.server, name_of(self.canary), grace_seconds)
        self.settings = Settings(desktop_namespace="d", isolation_listener=name_of(self.server))

    def _serve_canary(self):
        with suppress(OSError):
            canary.serve(self.canary, "node-7")

    def close(self):
        for server in (self.canary, self.server):
            stop(server)
            server.close()


def name_of(server):
    return "{}:{}".format(*server.getsockname())


def stop(server):
    """It keeps its port, so that nothing else can answer there."""
    with suppress(OSError):
        server.shutdown(socket.SHUT_RDWR)


def pod_init(routes):
    def dial():
        near, far = socket.socketpair()
        threading.Thread(target=web.serve_connection, args=(far, routes), daemon=True).start()
        return near

    return dial


@pytest.fixture
def cluster():
    with closing(Cluster()) as started:
        yield started


@pytest.fixture
def young_cluster():
    with closing(Cluster(grace_seconds=600)) as started:
        started.listener.survey()
        yield started


@pytest.fixture
def firewall(monkeypatch):
    monkeypatch.setattr(canary, "reaches", lambda host, port: False)


def test_a_node_is_as_open_as_its_most_open_canary():
    seen = [("a", 99, False), ("b", 29, True), ("c", 30, True), ("c", 1, True), ("c", 99, False)]
    reports = [CanaryReport(node=node, age=age, reached=reached) for node, age, reached in seen]
    assert node_states(reports, 30) == {"a": "isolated", "b": "pending", "c": "open"}


def test_a_canary_that_gets_through_fails_the_install_and_new_runs_with_the_fix(cluster):
    cluster.listener.survey()
    fix = "not enforced on node-7.*enableNetworkPolicy.*desktops.isolation.required=false"
    with pytest.raises(Outage, match=fix):
        install_check.check(cluster.settings)
    with pytest.raises(BadInput, match=fix):
        survey.refuse_if_open(POD, cluster.settings)
    survey.refuse_if_open(DesktopSpec(backend="attach"), cluster.settings)


def test_a_canary_that_is_stopped_passes_the_install(cluster, firewall):
    assert cluster.listener.survey().nodes == {"node-7": "isolated"}
    assert "holds" in install_check.check(cluster.settings)


def test_a_canary_that_is_silent_is_not_called_isolated(cluster):
    stop(cluster.canary)
    assert cluster.listener.survey().nodes == {}


def test_a_listener_says_nothing_until_it_has_asked(cluster):
    with pytest.raises(Outage, match="does not answer"):
        survey.find_listener(cluster.settings)


def test_not_even_a_warm_desktop_is_handed_out_once_a_canary_gets_through(cluster, monkeypatch):
    class Desktop:
        def execute(self, *_, **__): ...
        def close(self): ...

    monkeypatch.setattr(retrying, "RETRY_SECONDS", 0)
    guard = IsolationGuard(cluster.settings, archive=None)
    with closing(WarmPool(lambda spec, cancel_token: Desktop(), 1, guard.admit)) as pool:
        with monkeypatch.context() as enforced:
            enforced.setattr(canary, "reaches", lambda host, port: False)
            cluster.listener.survey()
        with pool.take(POD, CancelToken()):
            assert len(pool) == 1
        cluster.listener.survey()
        with pytest.raises(Outage, match="not enforced"), pool.take(POD, CancelToken()):
            pass


def test_a_pod_that_is_still_open_has_the_grace_period(young_cluster):
    found = obstacle(pod_init({"/reach": canary.reach}), young_cluster.settings, network=False)
    assert (type(found.fault), found.wait_seconds) == (Outage, 600)
    assert survey.FIX in str(found.fault)


def test_a_pod_that_is_closed_passes(young_cluster, firewall):
    assert (
        obstacle(pod_init({"/reach": canary.reach}), young_cluster.settings, network=True) is None
    )


def test_a_listener_that_dies_during_a_pods_check_does_not_pass_for_isolation(young_cluster):
    def too_late(request):
        stop(young_cluster.server)
        return canary.reach(request)

    for cause in ("went away", "does not answer"):
        with pytest.raises(Outage, match=cause):
            obstacle(pod_init({"/reach": too_late}), young_cluster.settings, network=False)


def test_a_pod_that_cannot_be_checked_does_not_pass(young_cluster):
    found = obstacle(pod_init({}), young_cluster.settings, network=False)
    assert isinstance(found.fault, DesktopLost) and "build it again" in str(found.fault)
    with pytest.raises(Outage, match="DESKFARM_ISOLATION_LISTENER"):
        obstacle(pod_init({}), Settings(desktop_namespace="d"), network=False)


def test_neither_a_lost_packet_nor_a_local_failure_passes_for_isolation(monkeypatch):
    failures = [OSError(errno.EMFILE, "too many files"), TimeoutError()]

    def connect(address, timeout):
        if failures:
            raise failures.pop(0)
        return socket.socket()

    monkeypatch.setattr(socket, "create_connection", connect)
    with pytest.raises(OSError, match="too many files"):
        canary.reaches("127.0.0.1", 1)
    assert canary.reaches("127.0.0.1", 1)


@pytest.mark.parametrize(
    ("namespace", "required", "backend", "is_recorded"),
    [
        ("d", False, "pod", True),
        ("d", False, "vm", True),
        ("d", True, "pod", False),
        (None, False, "vm", False),
    ],
)
def test_a_run_without_isolation_is_recorded(tmp_path, namespace, required, backend, is_recorded):
    settings = Settings(home=tmp_path, desktop_namespace=namespace, isolation_required=required)
    submission = Submission(spec={"desktop": {"backend": backend}}, groups=[])
    found = provenance_of(submission, [], open_store(settings), settings)
    assert found.deviations == [survey.WAIVED] * is_recorded
