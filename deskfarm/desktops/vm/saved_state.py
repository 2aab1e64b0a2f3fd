"""A running VM, saved in files that have no name, and so go when their worker does."""

import logging
import os
import shutil
import tempfile
import threading
from contextlib import ExitStack
from typing import IO

from deskfarm.core.errors import DesktopLost
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.vm.desktop import Vm
from deskfarm.desktops.vm.qemu import reopened
from deskfarm.desktops.vm.template import Template
from deskfarm.runtime.cancellation import CancelToken

log = logging.getLogger(__name__)


class SavedVm:
    def __init__(self, vm: Vm, spec: DesktopSpec, settings: Settings) -> None:
        """Leaves `vm` stopped. Raises `OSError`."""
        self._spec, self._settings = spec, settings
        self._client = vm.client_for(vm.qemu)
        self._lock = threading.Lock()
        *below, top = vm.overlays
        with ExitStack() as stack:
            memory, disk = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            vm.qemu.save(memory)
            with reopened(top) as written:
                shutil.copyfileobj(written, disk)
            disk.flush()
            self.size = sum(os.fstat(file.fileno()).st_size for file in (memory, disk))
            self._files = [memory, *(stack.enter_context(reopened(file)) for file in below), disk]
            self._stack = stack.pop_all()

    def restore(self, cancel_token: CancelToken) -> Vm:
        template = Template(self._spec, self._settings)
        if template.identity != self._client.template_identity:
            raise DesktopLost(f"the image {self._spec.image} has changed since the state was saved")
        try:
            with ExitStack() as stack:
                memory, *overlays = self._open(stack)
                return template.restore_saved(self._client, memory, overlays, cancel_token)
        except OSError as error:
            cancel_token.check()
            raise DesktopLost(f"the saved state was not restored: {error}") from error

    def close(self) -> None:
        with self._lock:
            self._files = []
            self._stack.close()

    def _open(self, stack: ExitStack) -> list[IO[bytes]]:
        with self._lock:
            if not self._files:
                raise FileNotFoundError("it has been deleted")
            return [stack.enter_context(reopened(file)) for file in self._files]


def save(vm: Vm, spec: DesktopSpec, settings: Settings) -> SavedVm | None:
    """As `Backend.save_state`. The VM wakes as a copy would, so that it shares no key with them."""
    try:
        saved = SavedVm(vm, spec, settings)
    except (OSError, ValueError) as error:  # The second, if the VM's files were closed meanwhile.
        log.warning("A VM's state was not saved: %s", error)
        saved = None
    try:
        vm.qemu.resume()
        vm.wake()
    except (OSError, ValueError) as error:
        if saved:
            saved.close()
        raise DesktopLost(f"the VM did not run on after it was saved: {error}") from error
    return saved
