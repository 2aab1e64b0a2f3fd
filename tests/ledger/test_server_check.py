"""Passwords, and servers that cannot hold the ledger, on real Redis servers."""

import os
import socket
import subprocess
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st
from kombu.utils.url import parse_url

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.settings import Settings
from deskfarm.ledger.server_check import check_redis
from deskfarm.local import handshake, redis_server
from tests.ledger.test_tls import by_the_broker, by_the_ledger
from tests.support.desktops import eventually
from tests.support.farm import TOKENS

AWKWARD = [*"@:/?#%$&+;[]\\ '\"", "é密🔑", "%41", "%ff", "$(HOME)", "\n", "://", "＃"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def start_redis():
    """Returns the server's TCP address, and its socket's."""

    def start(*options, port=None):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        port = port or free_port()
        if "--cluster-enabled" in options:
            options = (*options, "--cluster-port", str(free_port()))
        command = [*redis_server.command(folder), "--bind", "127.0.0.1", "--port", str(port)]
        command += ["--rename-command", "CONFIG", "", *options]
        server = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command], stdout=subprocess.DEVNULL
        )
        stack.callback(server.wait)
        stack.callback(server.kill)
        eventually((folder / "redis.sock").exists)
        return f"redis://127.0.0.1:{port}", redis_server.url(folder)

    with ExitStack() as stack:
        yield start


def test_the_ledger_and_celery_both_log_in_with_any_password(start_redis, monkeypatch):
    urls = start_redis("--requirepass", "first")
    admin = redis.Redis.from_url(urls[0], password="first", single_connection_client=True)
    for password in [*(f"a{each}b{each}" for each in AWKWARD), "".join(AWKWARD)]:
        admin.execute_command("ACL", "SETUSER", "default", "resetpass", f">{password}")
        monkeypatch.setenv("DESKFARM_REDIS_PASSWORD", password)
        for url in urls:
            settings = Settings(redis_url=url)
            check_redis(settings)
            before = by_the_ledger(settings)
            by_the_broker(settings)
            assert by_the_ledger(settings) == before + 1


@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_a_password_is_read_back_as_given_and_can_be_handed_on(password):
    settings = Settings(redis_url="redis://farm@host:1/2", redis_password=password)
    url = handshake.to_environment(settings)["DESKFARM_REDIS_URL"]
    assert redis.connection.parse_url(url)["password"] == parse_url(url)["password"] == password
    assert Settings(redis_url=url, redis_password=password) == settings


@pytest.mark.parametrize("password", ["a@b", "a:b", "a;b", "a b", "a%zz", "é", "a+b$&"])
def test_a_password_in_the_url_that_has_one_reading_is_encoded(password):
    url = Settings(redis_url=f"redis://:{password}@host\n").redis_url.get_secret_value()
    assert url == f"redis://:{quote(password, safe='')}@host"


@pytest.mark.parametrize("start", ["redis://:", "rediss://user:", "redis://user:12", "unix://:"])
@pytest.mark.parametrize("middle", ["/", "?", "?a=", "#", "[x]", "[", "%ff", "＃", "\t"])
@pytest.mark.parametrize("head", ["", "hunter"])
def test_a_password_that_breaks_the_url_is_refused_and_not_shown(monkeypatch, start, middle, head):
    place = "/redis.sock" if start.startswith("unix") else "host:6379"
    monkeypatch.setenv("DESKFARM_REDIS_URL", f"{start}{head}{middle}hunter@{place}")
    with pytest.raises(BadInput, match=r"DESKFARM_REDIS_URL: .*DESKFARM_REDIS_PASSWORD") as refusal:
        Settings.load()
    assert "hunter" not in "".join(traceback.format_exception(refusal.value))


def test_two_different_passwords_are_refused():
    with pytest.raises(ValueError, match="give only one"):
        Settings(redis_url="redis://:one@host", redis_password="two")


NO_INFO = ("--rename-command", "INFO", "")
CLUSTER = ("--cluster-enabled", "yes")
EVICTING = ("--maxmemory", "64mb", "--maxmemory-policy", "volatile-lru")
NO_SCRIPTS = ("--user", "default", "on", "nopass", "~*", "+@all", "-@scripting")


@pytest.mark.parametrize(
    ("options", "database", "password", "cause"),
    [
        (CLUSTER, "", None, "is a Redis Cluster.*single primary"),
        (CLUSTER, "/1", None, "is a Redis Cluster"),
        (CLUSTER + NO_INFO, "", None, "is a Redis Cluster"),
        (("--requirepass", "right"), "", "hunter", "refused the password"),
        (("--requirepass", "right"), "", None, "was given none: set DESKFARM_REDIS_PASSWORD"),
        (EVICTING, "", None, "maxmemory-policy volatile-lru.*noeviction"),
        (NO_SCRIPTS, "", None, "allow its user scripts"),
        ((), "/99", None, "no database of that number"),
    ],
)
def test_a_server_that_will_not_do_is_named_with_the_fix(
    start_redis, options, database, password, cause
):
    url, _ = start_redis(*options)
    with pytest.raises(BadInput, match=rf"Redis at 127.0.0.1:\d+ .*{cause}") as refusal:
        check_redis(Settings(redis_url=url + database, redis_password=password))
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("options", [NO_INFO, ("--maxmemory-policy", "allkeys-lru")])
def test_a_server_that_is_secretive_or_has_no_limit_to_evict_at_will_do(start_redis, options):
    url, _ = start_redis(*options)
    check_redis(Settings(redis_url=url))
    assert redis.Redis.from_url(url).keys() == []


def test_a_server_that_is_away_or_a_replica_may_yet_do(start_redis):
    port = free_port()
    with pytest.raises(Outage, match=r"refused.*DESKFARM_REDIS_URL"):
        check_redis(Settings(redis_url=f"redis://127.0.0.1:{port}"))
    start_redis(port=port)
    url, _ = start_redis("--replicaof", "127.0.0.1", str(port))
    with pytest.raises(Outage, match=r"names the primary"):
        check_redis(Settings(redis_url=url))


@pytest.mark.parametrize("part", [["deskfarm.scheduler", "--port", "0"], ["deskfarm.workers"]])
def test_a_cluster_is_refused_at_start_up_though_it_comes_late(start_redis, tmp_path, part):
    port = free_port()
    settings = Settings(home=tmp_path, token=TOKENS["admin"], redis_url=f"redis://127.0.0.1:{port}")
    command = ["setpriv", "--pdeathsig", "KILL", sys.executable, "-m", *part]
    variables = os.environ | handshake.to_environment(settings)
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("check that it is up" in line for line in process.stderr)
            start_redis(*CLUSTER, port=port)
            last = process.stderr.read().splitlines()[-1]
            assert process.wait() == 2
        finally:
            process.kill()
    assert last.startswith(f"deskfarm: Redis at 127.0.0.1:{port} is a Redis Cluster")
