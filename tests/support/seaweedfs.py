"""A real SeaweedFS on loopback: an S3 server that shares no code with MinIO's."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from deskfarm.core.errors import Outage
from deskfarm.core.settings import Settings
from deskfarm.runtime.polling import poll
from deskfarm.store import open_store
from tests.support.minio import ACCESS_KEY, SECRET_KEY

_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


class SeaweedServer:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def settings(self, path):
        keys = {"store_access_key": ACCESS_KEY, "store_secret_key": SECRET_KEY}
        return {"store": f"{self.url}/{path}", **keys}

    def takes_writes(self):
        try:
            open_store(Settings(**self.settings("bucket")))
        except Outage:
            return False
        return True


@contextmanager
def running_seaweedfs():
    program = os.environ.get("DESKFARM_TEST_SEAWEEDFS") or shutil.which("weed")
    if not program:
        pytest.skip("no SeaweedFS: put `weed`, or micromamba for `make test-slow` to use, on PATH")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        user = {"name": "farm", "credentials": keys, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        with ExitStack() as probes:
            bound = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in _PORTS]
            ports = {name: each.getsockname()[1] for name, each in zip(_PORTS, bound, strict=True)}
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "master.peers": "none",  # Or it spends 15 s on electing itself.
            "volume.max": 32,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [program, "server", *(f"-{name}={value}" for name, value in options.items())]
        log = stack.enter_context((folder / "log").open("w"))
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)},
            stdout=log,
            stderr=log,
        )
        for part in ("master", "volume", "filer", "s3"):  # No option moves these.
            left = Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock")
            stack.callback(left.unlink, missing_ok=True)
        stack.callback(process.wait)
        stack.callback(process.kill)
        server = SeaweedServer(ports["s3.port"])
        assert poll(server.takes_writes, timeout=120, interval=0.2), (folder / "log").read_text()
        yield server
