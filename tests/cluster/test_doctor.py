"""`deskfarm doctor` and `helm test`, on a cluster where something is wrong."""

import json
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cluster.helm import CHART, VALUES, get, kubectl
from tests.cluster.nodes import CONTROL_IP, IS_IPV6, authority
from tests.cluster.release import DESKTOPS, Release, no_quota
from tests.support.desktops import eventually

SECRET = "not-for-the-terminal"
SMALL = (
    "desktops.isolation.required=false",
    "jobs.light.enabled=false",
    "jobs.trainer.enabled=false",
    "monitoring.prometheus.enabled=false",
    "workers.replicas=0",
)
OWN_REDIS = ("redis.enabled=false", "redis.urlSecret=mine")
OWN_STORE = ("minio.enabled=false", "global.store.secret=mine")


def doctor(release):
    """By part, the details of what is well, what needs a fix, and what was not checked."""
    with release.start("doctor", "--json") as command:
        printed = command.stdout.read()
    found = {"ok": {}, "FIX": {}, "-": {}}
    for line in (json.loads(line) for line in printed.splitlines() if line.startswith("{")):
        parts = found["ok" if line["ok"] else "FIX" if line["required"] else "-"]
        parts[line["subject"]] = f"{parts.get(line['subject'], '')} {line['detail']}"
    assert command.returncode == bool(found["FIX"]), printed
    for key in ("token", "redis-password", "store-access-key", "store-secret-key"):
        assert release.secret(key) not in printed
    return found


def test_the_doctor_finds_the_images_that_were_never_built_and_leaves_no_pod(release):
    found = doctor(release)
    assert found["FIX"].keys() == {"images"}, found
    assert all(
        w in found["FIX"]["images"] for w in ("desktop-absent", "jobs.trainer", "global.tag")
    )
    assert found["ok"].keys() >= {"pods", "storage", "images", "isolation", "store", "Redis"}
    assert all("not in use" in found["-"][part] for part in ("quota", "GPUs", "KVM"))
    probes = "--selector=app.kubernetes.io/component=doctor"
    eventually(lambda: not get("pods", probes, "--all-namespaces"), seconds=180)


def test_the_doctor_finds_a_quota_with_no_room(release):
    with no_quota():
        eventually(lambda: get("quota", "none", namespace=DESKTOPS)["status"])
        assert "Raise desktops.quota" in doctor(release)["FIX"]["quota"]


class _Refusing(BaseHTTPRequestHandler):
    """An S3 server that knows no key."""

    def do_GET(self):
        body = b"<Error><Code>InvalidAccessKeyId</Code><Message>No such key.</Message></Error>"
        self.send_response(403)
        self.send_header("Content-Type", "application/xml")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")

    do_HEAD = do_PUT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def stranger(node):
    """The address of a server that is no good as a store, a Redis or a registry."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if IS_IPV6 else socket.AF_INET

    with Server((CONTROL_IP, 0), _Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield authority(CONTROL_IP, server.server_port)
        server.shutdown()


@pytest.fixture(scope="module")
def wrong(stranger):
    """Gives what `helm test` prints for a small release with these settings. It must fail."""
    release = Release("wrong")
    kubectl("create", "namespace", release.name)
    keys = {"url": f"redis://:{SECRET}@{stranger}", "store-secret-key": SECRET}
    literals = [f"--from-literal={k}={v}" for k, v in (keys | {"store-access-key": "k"}).items()]
    release.kubectl("create", "secret", "generic", "mine", *literals)

    def helm_test(*settings):
        options = [f"--values={file}" for file in VALUES]
        options += [f"--set={setting}" for setting in (*SMALL, *settings)]
        release.helm("upgrade", "--install", "--no-hooks", release.name, CHART, *options)
        command = ["helm", "test", release.name, "-n", release.name, "--logs", "--timeout=5m"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=700)
        said = done.stdout + done.stderr
        assert done.returncode and "deadline exceeded" not in said and SECRET not in said, said
        return said

    yield helm_test
    kubectl("delete", "namespace", release.name, release.desktop_namespace, "--wait=false")


def test_helm_test_fails_with_the_cause_for_a_wrong_registry(wrong, stranger):
    store = f"global.store.url=http://{stranger}/runs"
    registry = (f"global.registry={stranger}", "global.imagePullPolicy=IfNotPresent")
    said = wrong(*OWN_REDIS, *OWN_STORE, store, *registry)
    assert f"cannot pull {stranger}/deskfarm:" in said
    assert f"https://{stranger}/v2/deskfarm/manifests/" in said  # The runtime's own error.


def test_helm_test_fails_with_the_cause_for_a_wrong_store(wrong, stranger):
    said = wrong(*OWN_REDIS, *OWN_STORE, f"global.store.url=http://{stranger}/runs")
    assert "scheduler stops" in said and f"{stranger}/runs" in said and "global.store" in said


def test_helm_test_fails_with_the_cause_for_a_wrong_storage_class(wrong):
    said = wrong("redis.storage.className=absent")
    assert '"absent" not found' in said and "redis.storage.className" in said


def test_helm_test_fails_with_the_cause_for_a_wrong_redis(wrong, stranger):
    said = wrong(*OWN_REDIS)
    assert f"Redis at {stranger}" in said and "redis.urlSecret" in said
