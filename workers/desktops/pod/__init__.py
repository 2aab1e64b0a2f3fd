"""The `pod` backend, and the `vm` backend on a cluster: one pod an attempt."""

import functools
import threading

from deskfarm.core.desktop import Desktop
from deskfarm.core.pulse import Pulse
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.workers.desktops.pod.api import Api
from deskfarm.workers.desktops.pod.config import PodConfig
from deskfarm.workers.desktops.pod.desktop import PodDesktop
from deskfarm.workers.desktops.pod.fleet import Fleet
from deskfarm.workers.desktops.vm.feeding import StoredDisk

__all__ = ["start", "tend"]

_lock = threading.Lock()


def start(spec: DesktopSpec, settings: Settings, pulse: Pulse) -> Desktop:
    """Unless `tend` runs in this process, other workers soon take the pod for an orphan."""
    disk = StoredDisk(spec.image_digest, settings, pulse) if spec.image_digest else None
    return PodDesktop(spec, _fleet(settings), settings, pulse, disk)


def tend(settings: Settings, stop: threading.Event) -> None:
    _fleet(settings).tend(stop)


def _fleet(settings: Settings) -> Fleet:
    with _lock:
        return _shared_fleet(PodConfig.of(settings).model_dump_json())


@functools.cache
def _shared_fleet(config_json: str) -> Fleet:
    config = PodConfig.model_validate_json(config_json)
    return Fleet(Api.connect(config.namespace), config)
