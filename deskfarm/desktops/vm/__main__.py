"""A VM pod's program. It serves one VM as a desktop pod serves its desktop, and ends with it."""

import logging
import os
import signal
import sys
import threading
import time

from pydantic import ValidationError

from deskfarm.core.errors import DeskfarmError
from deskfarm.core.model import explain
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.vm import disk_transfer
from deskfarm.desktops.vm.gateway import targets
from deskfarm.desktops.vm.template import Template
from deskfarm.guest.init import gateway
from deskfarm.runtime.cancellation import CancelToken

SPEC_VARIABLE = "DESKFARM_DESKTOP_SPEC"
_WATCH_SECONDS = 0.5


def main() -> str:
    """Returns why the pod has ended. After the guest's own shutdown it stays, to say so."""
    logging.basicConfig(format="%(message)s")
    # As pid 1 this process would ignore SIGTERM. When it exits, QEMU's parent kills QEMU.
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
    try:
        pod_gateway = gateway.Gateway(os.environ)
        spec = DesktopSpec.model_validate_json(os.environ[SPEC_VARIABLE])
    except KeyError as missing:
        return f"{missing.args[0]} is not set"
    except ValidationError as error:
        return f"{SPEC_VARIABLE}: {explain(error)}"
    try:
        settings = Settings.load()
        if spec.image_digest:
            disk_transfer.receive(spec.image_digest, pod_gateway, settings)
        vm = Template(spec, settings, in_pod=True).start(CancelToken())
    except DeskfarmError as error:
        return str(error)
    serving = (gateway.listen(), targets(vm))
    threading.Thread(target=pod_gateway.serve, args=serving, daemon=True).start()
    while not (why := vm.qemu.evidence().hosts_fault):
        time.sleep(_WATCH_SECONDS)
    return why


if __name__ == "__main__":
    sys.exit(main())
