"""Whether this host lets an ordinary user make the namespaces that a desktop is made of."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

_UNUSED_UID = 2_000_001_000
"""Above the ranges from which accounts, subordinate ids and containers are given theirs."""
_UNUSED_SHORT_UID = 65533

_SWITCHES = {
    # The setting: its value when it is in the way, and the value to give it.
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "65536"),
}


def sandbox_uid() -> int:
    """Who owns root's images and runs root's desktops. A container may have only 65536 ids."""
    lines = Path("/proc/self/uid_map").read_text().splitlines()
    ranges = [map(int, line.split()) for line in lines]
    mapped = any(first <= _UNUSED_UID < first + count for first, _, count in ranges)
    return _UNUSED_UID if mapped else _UNUSED_SHORT_UID


def unprivileged() -> list[str]:
    """What to put before a command so that it never runs as the host's root."""
    if os.geteuid() != 0:
        return []
    return ["setpriv", f"--reuid={sandbox_uid()}", f"--regid={sandbox_uid()}", "--clear-groups"]


def obstacle() -> str | None:
    """Make a user namespace. If that fails, say why and name the fix."""
    probe = [*unprivileged(), "unshare", "-Urmpf", "--mount-proc", "true"]
    try:
        done = subprocess.run(probe, capture_output=True, text=True, cwd="/", timeout=60)
    except FileNotFoundError:
        return "desktops need Linux, with util-linux installed"
    if done.returncode == 0:
        return None
    paths = {name: Path("/proc/sys", *name.split(".")) for name in _SWITCHES}
    values = {name: path.read_text().strip() for name, path in paths.items() if path.exists()}
    return f"desktops need user namespaces ({done.stderr.strip()}): {remedy(values)}"


def remedy(sysctls: Mapping[str, str]) -> str:
    for name, (blocking, wanted) in _SWITCHES.items():
        if sysctls.get(name) == blocking:
            return (
                f"run `sudo sysctl -w {name}={wanted}`, and put that setting in "
                "/etc/sysctl.d/60-deskfarm.conf to keep it"
            )
    return "if this is a container, start it with --privileged"
