"""The `pod` backend: one Kubernetes pod for each attempt. On a cluster, VMs run in pods too.

The methods import the rest of this package when they need it, because the Kubernetes client alone
takes longer to import than the rest of a command.
"""

import threading

from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec, RunSpec
from deskfarm.desktops.backend import Backend, backend_name
from deskfarm.runtime.cancellation import CancelToken


class PodBackend(Backend):
    def check(self, spec: DesktopSpec, settings: Settings) -> list[str]:
        raise BadInput("desktop=pod needs a cluster's farm: set DESKFARM_URL and DESKFARM_TOKEN")

    def start(self, spec: DesktopSpec, settings: Settings, cancel_token: CancelToken) -> Desktop:
        """Unless `tend` runs in this process, other workers soon take the pod for an orphan."""
        from deskfarm.desktops.pod.desktop import PodDesktop
        from deskfarm.desktops.pod.fleet import shared_fleet

        return PodDesktop(spec, shared_fleet(settings), settings, cancel_token)

    def admit(self, spec: RunSpec, settings: Settings) -> None:
        """A cluster runs only the container images that its chart lists."""
        backend, image = backend_name(spec.desktop, settings), spec.desktop.image
        listed = settings.desktop_images.get(backend, {})
        if settings.desktop_images and image not in listed:
            raise BadInput(
                f"desktop.image={image}: for desktop={backend} this farm has "
                f"{', '.join(sorted(listed)) or 'no image'}. "
                f"Have it added to desktops.{backend}.images"
            )

    def runs_in_pod(self, settings: Settings) -> bool:
        return bool(settings.desktop_namespace)

    def tend(self, settings: Settings, stop: threading.Event) -> None:
        if self.runs_in_pod(settings):
            from deskfarm.desktops.pod.fleet import shared_fleet

            shared_fleet(settings).tend(stop)
