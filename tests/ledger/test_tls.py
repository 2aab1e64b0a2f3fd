"""`rediss://`, against a real Redis whose certificate is for `localhost`, from a CA of its own."""

import socket
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import patch

import kombu.pools
import pytest

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.settings import Settings
from deskfarm.ledger.broker import OFFERS, create_app, send_offers
from deskfarm.ledger.scripts import Scripts, reachable
from deskfarm.local import handshake, redis_server
from tests.support.desktops import eventually

_NEW = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
_CERTIFICATES = f"""
    {_NEW} -subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
    {_NEW} -subj /CN=other -keyout other.key -out other.pem
    {_NEW} -subj /CN=redis -keyout redis.key -out redis.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
"""


@pytest.fixture(scope="module")
def url_for():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        subprocess.run(["sh", "-ec", _CERTIFICATES], cwd=folder, check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        tls = f"--bind 127.0.0.1 --tls-port {port} --tls-auth-clients no --requirepass secret"
        tls += f" --tls-cert-file {folder}/redis.pem --tls-key-file {folder}/redis.key"
        command = ["setpriv", "--pdeathsig", "KILL", *redis_server.command(folder), *tls.split()]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            eventually((folder / "redis.sock").exists)
            yield lambda host, query: f"rediss://:secret@{host}:{port}/0" + query.format(folder)
            server.kill()


def by_the_ledger(settings):
    with reachable():
        return Scripts(settings.redis_url.get_secret_value()).redis.llen(OFFERS)


def by_the_broker(settings):
    # kombu would lend a connection to this host that an earlier test opened. Resetting its pools
    # would instead close those of every farm that this process's tests share.
    fresh = {"connections": kombu.pools.Connections(1), "producers": kombu.pools.Producers(1)}
    with patch.multiple(kombu.pools, **fresh), create_app(settings) as app:
        app.conf.broker_transport_options["max_retries"] = 0
        send_offers(app, ["run/episode"])


@pytest.mark.parametrize("more", ["", "&ssl_cert_reqs=CERT_REQUIRED"])
def test_a_private_ca_is_named_in_the_url(url_for, more):
    settings = Settings(redis_url=url_for("localhost", "?ssl_ca_certs={}/ca.pem" + more))
    before = by_the_ledger(settings)
    by_the_broker(settings)
    assert by_the_ledger(settings) == before + 1
    handed_on = handshake.to_environment(settings)["DESKFARM_REDIS_URL"]
    assert Settings(redis_url=handed_on).redis_url == settings.redis_url


@pytest.mark.parametrize("connect", [by_the_ledger, by_the_broker])
@pytest.mark.parametrize(
    ("host", "query"),
    [
        ("localhost", ""),
        ("localhost", "?ssl_ca_certs={}/other.pem"),
        ("127.0.0.1", "?ssl_ca_certs={}/ca.pem"),
    ],
    ids=["unknown CA", "another CA", "another name"],
)
def test_a_certificate_that_does_not_prove_the_host_is_refused(url_for, connect, host, query):
    with pytest.raises(Outage, match="certificate verify failed"):
        connect(Settings(redis_url=url_for(host, query)))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rediss://:secret@host?ssl_cert_reqs=none", "always checks.*ssl_ca_certs=FILE"),
        ("REDISS://:secret@host?ssl_check_hostname=false", "always checks"),
        ("rediss://:secret@host?ssl_ca_certs=/absent.pem", "there is no file /absent.pem"),
        ("secret@host:6379", "it must start with redis://"),
    ],
)
def test_a_url_that_could_check_nothing_is_refused_unquoted(monkeypatch, url, cause):
    monkeypatch.setenv("DESKFARM_REDIS_URL", url)
    with pytest.raises(BadInput, match=f"DESKFARM_REDIS_URL: .*{cause}") as refusal:
        Settings.load()
    assert "secret" not in str(refusal.value)
