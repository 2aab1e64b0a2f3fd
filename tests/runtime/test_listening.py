import os
import socket
import subprocess
import sys

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.runtime.listening import EVERYWHERE, bindable, listen

BOTH_FAMILIES = """
import socket, subprocess
from deskfarm.core.settings import Settings
from deskfarm.runtime.listening import listen
from deskfarm.runtime.service import serve_metrics

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
serve_metrics(Settings(metrics_host="::", metrics_port=9100))
with listen("::", 8765):
    for host in ("127.0.0.1", "::1"):
        for port in (8765, 9100):
            print(*socket.create_connection((host, port), timeout=60).getpeername()[:2])
"""


@pytest.mark.skipif(
    os.geteuid() != 0 or not socket.has_dualstack_ipv6(), reason="it needs root and IPv6"
)
def test_a_server_on_every_address_answers_in_both_families():
    command = ["unshare", "--net", sys.executable, "-c", BOTH_FAMILIES]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout == "127.0.0.1 8765\n127.0.0.1 9100\n::1 8765\n::1 9100\n", done.stderr


def test_a_kernel_without_ipv6_gets_every_ipv4_address(monkeypatch):
    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: False)
    assert (bindable(EVERYWHERE), bindable("127.0.0.1")) == ("0.0.0.0", "127.0.0.1")


def test_replies_are_not_held_back_by_nagle_s_algorithm():
    with listen("127.0.0.1", 0) as listener:
        assert listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_port_that_is_taken_is_named():
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(BadInput, match=rf"port {port} of 127\.0\.0\.1 cannot be used"):
            listen("127.0.0.1", port)
