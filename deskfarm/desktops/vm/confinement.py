"""What QEMU runs inside, in case a guest breaks out of it. No I/O.

On a host, that is a network namespace with no way out, and a root that holds only `/usr`, as an
unprivileged user. A pod is such a place already, and may make no namespaces.
"""

import os
import sys
from pathlib import Path

from deskfarm.images.userns import sandbox_uid

KVM = Path("/dev/kvm")

_PARENT = [sys.executable, "-I", "-S", str(Path(__file__).with_name("qemu_parent.py"))]
_NETWORK = 'ip link set lo up && printf %s "$1" | ip -batch - && shift && exec "$@"'


def in_pod(qemu: list[str]) -> list[str]:
    return [*_PARENT, "setpriv", "--pdeathsig=KILL", *qemu]


def on_host(qemu: list[str], *, resolver: int, kvm_group: int | None, firewall: str) -> list[str]:
    """`resolver` is an open file to use as resolv.conf. With no `kvm_group`, QEMU gets no KVM."""
    jail = ["bwrap", "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts"]
    jail += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    for folder in ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"):
        jail += ["--ro-bind-try", folder, folder]
    jail += ["--proc", "/proc", "--dev", "/dev", "--file", str(resolver), "/etc/resolv.conf"]
    if kvm_group is not None:
        jail += ["--dev-bind", str(KVM), str(KVM)]
    if os.geteuid() == 0:
        groups = f"--groups={kvm_group}" if kvm_group else "--clear-groups"
        unshare = ["unshare", "--net"]
        jail[:0] = ["setpriv", f"--reuid={sandbox_uid()}", f"--regid={sandbox_uid()}", groups]
    else:
        unshare = ["unshare", "--map-root-user", "--net"]
    return [*unshare, "sh", "-c", _NETWORK, "deskfarm-vm", firewall, *_PARENT, *jail, *qemu]
