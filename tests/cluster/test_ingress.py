"""The client behind a real NGINX, set up as a controller would from the chart's Ingress."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

import deskfarm
from deskfarm.client import connection
from deskfarm.core import limits
from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.model import digest_of
from deskfarm.store.blobs import Blobs
from deskfarm.store.chunking import CHUNK_BYTES
from tests.cluster.helm import render
from tests.support.command import Command
from tests.support.desktops import eventually
from tests.support.farm import TOKENS, write_task

COMMUNITY, F5 = "nginx.ingress.kubernetes.io/", "nginx.org/"


def directives(prefix, **annotations):
    """What a controller makes of the Ingress, with its documented defaults."""
    ingress = {"enabled": True, "host": "farm.test", "annotations": annotations}
    given = render({"ingress": ingress})["Ingress", "farm-scheduler"]["metadata"]["annotations"]
    size = "proxy-body-size" if prefix == COMMUNITY else "client-max-body-size"
    unit = "s" if prefix == COMMUNITY else ""  # It takes a bare number of seconds.
    return {
        "client_max_body_size": given.get(prefix + size, "1m"),
        "proxy_read_timeout": given.get(prefix + "proxy-read-timeout", "60") + unit,
        "proxy_send_timeout": given.get(prefix + "proxy-send-timeout", "60") + unit,
    }


@pytest.fixture
def proxy(farm, tmp_path):
    """Starts NGINX in front of the farm, and gives its URL."""
    if not (program := shutil.which("nginx")):
        pytest.skip("there is no nginx on PATH")

    def start(settings):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config = tmp_path / "nginx.conf"
        config.write_text(f"""
            daemon off; master_process off; user root; pid {tmp_path}/nginx.pid; events {{}}
            http {{
                access_log off; {"".join(f"{each}_temp_path {tmp_path};" for each in folders)}
                server {{
                    listen 127.0.0.1:{address[1]};
                    location / {{
                        proxy_pass {farm.url}; proxy_http_version 1.1; proxy_buffering off;
                        {"".join(f"{name} {value};" for name, value in settings.items())}
                    }}
                }}
            }}""")
        server = stack.enter_context(subprocess.Popen([program, "-e", "stderr", "-c", config]))
        stack.callback(server.kill)
        eventually((tmp_path / "nginx.pid").exists)
        return f"http://127.0.0.1:{address[1]}"

    with ExitStack() as stack:
        yield start


def doctor(url, tmp_path, status):
    variables = {"DESKFARM_URL": url, "DESKFARM_TOKEN": TOKENS["alice"]}
    return Command(tmp_path, variables)("doctor", "--json", status=status).stdout


@pytest.mark.parametrize("prefix", [COMMUNITY, F5])
def test_the_largest_requests_pass_with_no_annotation_of_the_users(farm, proxy, tmp_path, prefix):
    settings = directives(prefix)
    assert settings["proxy_read_timeout"] == f"{connection.REPLY_SECONDS}s"
    url = proxy(settings)
    task = write_task(tmp_path / "large")
    (task / "data.bin").write_bytes(data := os.urandom(CHUNK_BYTES))
    with deskfarm.connect(url, TOKENS["alice"]) as client:
        client.submit({"tasks": {"path": task}})
        largest = bytes(limits.BUNDLE_BYTES)
        assert client.connection.call(int, "POST", "/checks/upload", content=largest) == len(
            largest
        )
    assert Blobs(farm.store).get(digest_of(data)) == data
    assert "a chunk of 16 MiB passes" in doctor(url, tmp_path, status=0)


def test_a_proxy_that_passes_too_little_is_named_with_the_fix(proxy, tmp_path):
    url = proxy(directives(COMMUNITY, **{COMMUNITY + "proxy-body-size": "1m"}))
    task = write_task(tmp_path / "large")
    (task / "data.bin").write_bytes(os.urandom(CHUNK_BYTES))
    with (
        deskfarm.connect(url, TOKENS["alice"]) as client,
        pytest.raises(BadInput, match=r"a proxy .* too large \(413\).*ingress\.annotations"),
    ):
        client.submit({"tasks": {"path": task}})
    assert "have it pass 256 MiB" in doctor(url, tmp_path, status=1)


def test_a_proxy_that_waits_too_little_is_named_with_the_fix(farm, proxy, monkeypatch):
    url = proxy(directives(COMMUNITY, **{COMMUNITY + "proxy-read-timeout": "1"}))
    monkeypatch.setattr(farm.services.machines, "describe", lambda: time.sleep(5) or [])
    with (
        deskfarm.connect(url, TOKENS["alice"]) as client,
        pytest.raises(Outage, match=r"a proxy .* gave up waiting .*wait 300 s"),
    ):
        client.machines()


def test_a_proxy_without_its_scheduler_sends_the_user_to_helm_test(farm, proxy, tmp_path):
    url = proxy(directives(COMMUNITY))
    farm.stop_scheduler()
    said = doctor(url, tmp_path, status=1)
    assert "cannot reach it (502)" in said and "helm test" in said
