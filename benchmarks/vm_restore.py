"""A VM's restore beside its boot, each until the worker holds a screenshot.

python -m benchmarks.vm_restore [IMAGE]
"""

import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing

from benchmarks.rig import machine
from deskfarm.core.desktop import Desktop
from deskfarm.core.limits import MIB
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import vm
from deskfarm.desktops.vm.template import Template
from deskfarm.runtime.cancellation import CancelToken

TARGET = 10
RESTORES = 5


def timed(start: Callable[[], Desktop]) -> float:
    began = time.monotonic()
    with closing(start()) as desktop:
        desktop.observe()
        return time.monotonic() - began


def main(image: str = "base") -> int:
    spec, settings = DesktopSpec(backend="vm", image=image), Settings.load()
    vm.ensure(image, settings, print)
    vm.start(
        spec, settings
    ).close()  # Makes the snapshot, and reads the disk into the host's cache.
    template = Template(spec, settings)

    boot = timed(lambda: template.boot(CancelToken()))
    restores = [timed(lambda: vm.start(spec, settings)) for _ in range(RESTORES)]
    restore = statistics.median(restores)

    print(f"{image} under {template.hardware.accelerator.upper()}, on {machine()}")
    print(f"boot      {boot:6.1f} s")
    print(f"restore   {restore:6.1f} s (median of {RESTORES}; slowest {max(restores):.1f} s)")
    print(f"snapshot  {template.snapshot.memory.stat().st_size / MIB:6.0f} MiB")
    print(f"ratio     {boot / restore:6.1f}x (target {TARGET}x)")
    return int(boot / restore < TARGET)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
