"""The campaign's links fail in the ways that they claim to."""

import socket
import threading

import pytest

from tests.support.links import Link


@pytest.fixture
def ends():
    """A link, and the client's and the server's end of one connection over it."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        Link(listener.getsockname()[1]) as link,
        socket.create_connection(("127.0.0.1", link.port), timeout=60) as client,
        listener.accept()[0] as server,
    ):
        server.settimeout(60)
        client.sendall(b"hello")
        assert server.recv(5) == b"hello"
        yield link, client, server


def has_nothing(end):
    end.setblocking(False)
    try:
        end.recv(1)
    except BlockingIOError:
        return True
    finally:
        end.settimeout(60)
    return False


def test_a_reset_link_delivers_nothing(ends):
    link, client, server = ends
    with link.failing("reset"):
        client.sendall(b"write")
        for end in (client, server):
            with pytest.raises(ConnectionResetError):
                end.recv(5)


def test_a_reply_is_lost_after_its_request_has_arrived(ends):
    link, client, server = ends
    with link.failing("losing replies") as hit:
        client.sendall(b"write")
        assert server.recv(5) == b"write" and not hit.is_set()
        server.sendall(b"done")
        with pytest.raises(ConnectionResetError):
            client.recv(4)
        assert hit.is_set()


def test_a_silent_link_delivers_late_even_if_the_sender_has_gone(ends):
    link, client, server = ends
    with link.failing("silent") as hit:
        client.sendall(b"write")
        client.close()
        assert hit.wait(60) and has_nothing(server)
    assert server.recv(5) == b"write"


def test_a_half_open_connection_says_nothing(ends):
    link, client, server = ends
    swallowed = link.forget_all()
    client.sendall(b"write")
    assert swallowed.wait(60) and has_nothing(server) and has_nothing(client)


def test_a_slow_link_delivers(ends):
    link, client, server = ends
    with link.failing("slow") as hit, link.watching(b"write", seen := threading.Event()):
        client.sendall(b"write")
        assert server.recv(5) == b"write" and hit.is_set() and seen.wait(60)
