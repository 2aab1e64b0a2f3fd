"""Both ends of a pod's handshake, on loopback."""

import socket
import threading
from contextlib import ExitStack, suppress

import httpx
import pytest

from deskfarm.desktops.pod.keys import Keys
from deskfarm.guest.init.gateway import Gateway, read_head, welcome

KEYS = Keys()


def greet_as(name):
    def target(connection):
        with connection:
            connection.sendall(name + connection.recv(100))

    return target


@pytest.fixture
def start_gateway():
    def start(keys=KEYS, **options):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        targets = {"/guest": greet_as(b"guest:"), "/init": greet_as(b"init:")}
        pod_gateway = Gateway(keys.variables, **options)
        serving = threading.Thread(target=pod_gateway.serve, args=(listener, targets))
        serving.start()
        stack.callback(serving.join)
        stack.callback(listener.shutdown, socket.SHUT_RDWR)
        return listener.getsockname()

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("target", ["guest", "init"])
def test_the_token_opens_a_plain_stream_to_each_target(start_gateway, target):
    with KEYS.dial(start_gateway(), f"/{target}") as stream:
        stream.sendall(b"hello")
        assert stream.recv(100) == f"{target}:hello".encode()


@pytest.mark.parametrize("token", [None, Keys().token, *KEYS.variables.values()], ids=range(4))
def test_nothing_else_does_not_even_what_the_pods_spec_holds(start_gateway, token):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = "http://{}:{}/guest".format(*start_gateway())
    reply = httpx.post(url, headers=headers, timeout=60, trust_env=False)
    assert reply.status_code == 401 and KEYS.countersign not in str(reply.headers)


def test_an_impostor_that_has_learnt_the_token_is_not_believed(start_gateway):
    with pytest.raises(PermissionError, match="is not this desktop"):
        KEYS.dial(start_gateway(Keys(token=KEYS.token)), "/init")


def test_a_pods_own_processes_are_turned_away_even_with_the_token(start_gateway):
    with pytest.raises(ConnectionError):
        KEYS.dial(start_gateway(outsiders_only=True), "/guest")


@pytest.mark.parametrize("junk", [b"", b"\r\n\r\n", b"\xff" * 10_000], ids=len)
def test_junk_and_silence_hold_up_nobody(start_gateway, junk):
    address = start_gateway()
    with socket.create_connection(address, 60) as stranger:
        with suppress(ConnectionError):
            stranger.sendall(junk)
        with KEYS.dial(address, "/guest") as stream:
            stream.sendall(b"!")
            assert stream.recv(100) == b"guest:!"


def test_what_follows_a_greeting_at_once_is_left_for_its_reader():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(welcome("sign") + b"manifest\n")
        assert read_head(ours) == welcome("sign")
        assert ours.recv(100) == b"manifest\n"
