"""A scheduler's node vanishes, in a network namespace of the test's own."""

import os
import shutil
import subprocess
import sys

import pytest

SCRIPT = """
import asyncio, subprocess, sys, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deskfarm.client.connection import AsyncConnection, Connection
from deskfarm.protocol.runs import VERSION_HEADER
from deskfarm.runtime import keepalive

keepalive.SILENT_SECONDS, keepalive._PROBES["TCP_KEEPIDLE"] = 2, 1
keepalive._PROBES["TCP_KEEPINTVL"] = 1
style, moment = sys.argv[1:]
ports = []


class Scheduler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        ports.append(self.client_address[1])
        if len(ports) == 2 and moment == "waiting":
            vanish()
            threading.Event().wait()
        self.send_response(200)
        self.send_header(VERSION_HEADER, "1")
        self.send_header("Content-Length", "0")
        self.end_headers()


def vanish():
    drops = "".join(f"tcp {end} {ports[0]} drop\\n" for end in ("sport", "dport"))
    chain = f"chain c {{\\ntype filter hook input priority 0\\n{drops}}}"
    table = f"table inet t {{\\n{chain}\\n}}\\n"
    subprocess.run(["nft", "-f", "-"], input=table.encode(), check=True)


async def ask_twice(send):
    await send("GET", "/me")
    if moment == "sending":
        vanish()
    await send("GET", "/me")


async def blocking(*request):
    connection.send(*request)


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
server = ThreadingHTTPServer(("127.0.0.1", 0), Scheduler)
threading.Thread(target=server.serve_forever, daemon=True).start()
connection = Connection.to_url(f"http://127.0.0.1:{server.server_port}", "token")
asyncio.run(ask_twice(blocking if style == "blocking" else AsyncConnection(connection, 1).send))
print(len(set(ports)))
"""


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("nft"), reason="it needs root and nft")
@pytest.mark.parametrize("style", ["blocking", "asyncio"])
@pytest.mark.parametrize("moment", ["waiting", "sending"])
def test_the_request_is_sent_again_on_a_new_connection(style, moment):
    command = ["unshare", "--net", sys.executable, "-c", SCRIPT, style, moment]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout == "2\n", done.stderr
