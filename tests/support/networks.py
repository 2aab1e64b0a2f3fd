"""A mock host: namespaces with no way out, in which loopback answers for an internet and a LAN."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

INTERNET, OWN, LAN = "192.0.2.1", "192.0.2.200", "192.168.7.7"
"""`OWN` is the host's own public address. The rest of both ranges are other machines."""

_ROOT = Path(__file__).parents[2]
_SET_UP = f"""
    set -e
    ip link set lo up
    ip address add {OWN}/32 dev lo
    for range in 192.0.2.0/24 192.168.7.0/24 172.16.7.0/24 100.64.7.0/24; do
        ip route add local $range dev lo
    done
    ip route add 224.0.0.0/4 dev lo
    mount -t tmpfs mock /mnt
    echo nameserver 192.168.7.53 > /mnt/resolv.conf
    mount --bind /mnt/resolv.conf /etc/resolv.conf
    mknod -m 666 /mnt/tun c 10 200
    mount --bind /mnt/tun /dev/net/tun
    exec "$@"
"""

needs_a_mock_host = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("slirp4netns") or not Path("/dev/net/tun").exists(),
    reason="the mock network needs root, slirp4netns and /dev/net/tun",
)


def on_a_mock_host(script, *arguments):
    command = ["unshare", "--net", "--mount", "sh", "-c", _SET_UP, "sh", sys.executable, "-P"]
    return subprocess.run(
        [*command, script, *arguments],
        env=os.environ | {"PYTHONPATH": str(_ROOT)},
        capture_output=True,
        text=True,
        timeout=1200,
    )
