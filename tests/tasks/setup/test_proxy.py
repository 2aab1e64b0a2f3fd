"""The worker's end of the proxy. osworld/test_accounts.py has the desktop's."""

import socket
from unittest.mock import Mock

import pytest

from deskfarm.core.errors import Outage
from deskfarm.core.settings import Settings
from deskfarm.runtime.egress import Egress
from deskfarm.tasks.setup.accounts import Proxy
from deskfarm.tasks.setup.proxy import AuthProxy, why_forbidden, with_credentials


@pytest.fixture
def port():
    """It refuses connections until it is told to listen."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


@pytest.fixture
def auth_proxy(port):
    return AuthProxy(
        Mock(settings=Settings()), [Proxy(host="127.0.0.1", port=port.getsockname()[1])]
    )


def ask(auth_proxy, method, target=b"http://site.invalid/"):
    desktop, line = socket.socketpair()
    with desktop:
        with line:
            auth_proxy._accept(line)
        desktop.settimeout(60)
        desktop.sendall(b"%s %s HTTP/1.1\r\n\r\n" % (method, target))
        return desktop.recv(1024)


def test_a_proxy_that_was_away_for_one_request_is_an_outage_though_it_is_back(auth_proxy, port):
    assert ask(auth_proxy, b"GET") == b""
    port.listen()
    with pytest.raises(Outage, match="is away"):
        auth_proxy.check()


def test_a_request_that_a_proxy_would_echo_never_reaches_it(auth_proxy, port):
    assert ask(auth_proxy, b"TRACE").startswith(b"HTTP/1.1 405")
    port.listen()
    auth_proxy.check()


@pytest.mark.parametrize("end", [b"\r\n", b"\n", b"\n\n"])
def test_the_password_stays_in_the_first_head_which_has_no_max_forwards(end):
    start = end.join([b"OPTIONS * HTTP/1.1", b"Host: a", b"Max-Forwards: 0\r\n\r\n"])
    assert with_credentials(start, Proxy(host="p", port=1, username="me", password="pw")) == (
        b"OPTIONS * HTTP/1.1\r\nHost: a\r\nProxy-Authorization: Basic bWU6cHc=\r\n"
        b"Connection: close\r\n\r\n"
    )


@pytest.mark.parametrize(
    ("method", "target"),
    [
        (b"GET", b"http://127.0.0.2/"),
        (b"GET", b"http://2130706434:8000/"),
        (b"GET", b"http://site.invalid@127.0.0.2/"),
        (b"GET", b"/"),
        (b"CONNECT", b"localhost:443"),
        (b"CONNECT", b"[::ffff:127.0.0.2]:443"),
    ],
)
def test_the_proxy_is_not_asked_for_a_private_address(auth_proxy, port, method, target):
    assert ask(auth_proxy, method, target).startswith(b"HTTP/1.1 403")
    port.listen()
    auth_proxy.check()


def test_public_and_listed_hosts_are_passed_on():
    egress = Egress.for_desktops(Settings(desktop_allowed_hosts=["192.168.7.7:80"]))
    for request in (b"CONNECT 93.184.0.7:443", b"POST http://192.168.7.7/a?b=@c"):
        assert why_forbidden(request + b" HTTP/1.1\r\n\r\n", egress) is None
    said = why_forbidden(b"CONNECT 192.168.7.7:22 HTTP/1.1\r\n\r\n", egress)
    assert '"192.168.7.7:22" to DESKFARM_DESKTOP_ALLOWED_HOSTS' in said
