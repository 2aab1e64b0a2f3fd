"""The `sandbox` backend: an X desktop under bubblewrap, on an overlay of the image."""

import os
import platform
import re
import shutil

from deskfarm import images
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import firewall, memory
from deskfarm.desktops.backend import Backend
from deskfarm.desktops.host import PATH
from deskfarm.desktops.sandbox.desktop import Sandbox
from deskfarm.images import userns
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import Egress
from deskfarm.runtime.packages import Finding, Say, install_packages

_PACKAGES = {"bwrap": "bubblewrap", "ip": "iproute2", "slirp4netns": "slirp4netns"}
_KERNEL = (5, 14)
"""Overlays without root came in 5.11, and a count of processes for each namespace in 5.14."""


class SandboxBackend(Backend):
    def check(self, spec: DesktopSpec, settings: Settings) -> list[str]:
        images.require(spec.image, settings)
        if obstacle := _sandbox_obstacle():
            raise BadInput(f"desktop=sandbox: {obstacle}")
        if spec.network and (obstacle := _network_obstacle()):
            raise BadInput(f"desktop.network: {obstacle}")
        return []

    def start(self, spec: DesktopSpec, settings: Settings, cancel_token: CancelToken) -> Desktop:
        return Sandbox(spec, images.require(spec.image, settings), Egress.for_desktops(settings))

    def image_version(self, spec: DesktopSpec, settings: Settings) -> str | None:
        return images.require(spec.image, settings).folder.name

    def prepare(self, settings: Settings, say: Say) -> None:
        if missing := _missing(*_PACKAGES):
            install_packages(missing, say)

    def findings(self, settings: Settings) -> list[Finding]:
        sandbox, network, cap = _sandbox_obstacle(), _network_obstacle(), memory.new_cap()
        uncapped = (
            "desktop.memory_mb does not apply, as there is no cgroup to write to: run as root, or "
            "under `systemd-run --user --scope`"
        )
        return [
            Finding("sandbox", not sandbox, sandbox or "works, with caps on disk and processes"),
            Finding("memory cap", bool(cap), f"cgroup v{cap.version}" if cap else uncapped, False),
            Finding("desktop network", not network, network or "can be granted", False),
        ]


def _sandbox_obstacle() -> str | None:
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if platform.system() != "Linux" or release < _KERNEL:
        return f"desktops need Linux 5.14 or later, and this is {platform.platform(terse=True)}"
    if missing := _missing("bwrap", "ip"):
        return f"this host lacks {' and '.join(missing)}: run `deskfarm setup`"
    return userns.obstacle()


def _network_obstacle() -> str | None:
    if _missing("slirp4netns"):
        return "this host lacks slirp4netns: run `deskfarm setup`"
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        return "cannot open /dev/net/tun: run `sudo modprobe tun && sudo chmod 666 /dev/net/tun`"
    return _sandbox_obstacle() or firewall.obstacle()


def _missing(*programs: str) -> list[str]:
    return [_PACKAGES[program] for program in programs if not shutil.which(program, path=PATH)]
