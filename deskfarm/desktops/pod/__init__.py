"""The `pod` backend, and the `vm` backend on a cluster: one pod an attempt."""

import functools
import threading

from deskfarm.core.desktop import Desktop
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.pod.api import Api
from deskfarm.desktops.pod.config import PodConfig
from deskfarm.desktops.pod.desktop import PodDesktop
from deskfarm.desktops.pod.fleet import Fleet
from deskfarm.desktops.vm.disk_transfer import StoredDisk
from deskfarm.runtime.cancellation import CancelToken

__all__ = ["start", "tend"]

_lock = threading.Lock()


def start(spec: DesktopSpec, settings: Settings, cancel_token: CancelToken) -> Desktop:
    """Unless `tend` runs in this process, other workers soon take the pod for an orphan."""
    disk = StoredDisk(spec.image_digest, settings, cancel_token) if spec.image_digest else None
    return PodDesktop(spec, _fleet(settings), settings, cancel_token, disk)


def tend(settings: Settings, stop: threading.Event) -> None:
    _fleet(settings).tend(stop)


def _fleet(settings: Settings) -> Fleet:
    with _lock:
        return _shared_fleet(PodConfig.of(settings).model_dump_json())


@functools.cache
def _shared_fleet(config_json: str) -> Fleet:
    config = PodConfig.model_validate_json(config_json)
    return Fleet(Api.connect(config.namespace), config)
