"""A model server's node vanishes, in a network namespace of the test's own."""

import os
import shutil
import subprocess
import sys

import pytest

SCRIPT = """
import subprocess, sys
from pathlib import Path

from deskfarm.core.addresses import Host
from deskfarm.core.errors import Outage
from deskfarm.core.pools import Pool
from deskfarm.core.spec import PolicySpec
from deskfarm.runtime import keepalive
from deskfarm.runtime.egress import Egress
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from tests.support.model import MODEL, Hang, ScriptedModel
from tests.support.policies import HELLO, policy_for

keepalive.SILENT_SECONDS = 2
keepalive._PROBES |= {"TCP_KEEPIDLE": 1, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 1}
server, moment, store = sys.argv[1:]


def vanish():
    table = "table inet t {\\nchain c {\\ntype filter hook input priority 0; policy drop\\n}\\n}\\n"
    subprocess.run(["nft", "-f", "-"], input=table.encode(), check=True)


def script(request):
    if moment == "sending":
        return "Hello."
    vanish()
    return Hang()


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
model = ScriptedModel(script).__enter__()
model._server.RequestHandlerClass.protocol_version = "HTTP/1.1"  # It keeps its connections.
spec = PolicySpec(kind="vllm", model=MODEL, url=None if server == "pool" else model.url, patience=0)
pools, egress = {MODEL: Pool(name="small", urls=[model.url])}, Egress((Host.parse("127.0.0.1"),))
with policy_for(spec, Blobs(FolderStore(Path(store))), pools=pools, egress=egress) as policy:
    try:
        policy.complete(HELLO)
        vanish()
        policy.complete(HELLO)
    except Outage as outage:
        print(outage)
"""


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("nft"), reason="it needs root and nft")
@pytest.mark.parametrize(
    ("server", "moment"), [("pool", "waiting"), ("pool", "sending"), ("url", "waiting")]
)
def test_it_is_an_outage_long_before_the_time_out(server, moment, tmp_path):
    command = ["unshare", "--net", sys.executable, "-c", SCRIPT, server, moment, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "cannot be reached" in done.stdout, done.stderr
