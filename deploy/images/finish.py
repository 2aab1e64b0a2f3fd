"""The last step in the build of the farm's image. The arguments name desktop images."""

import sys
from importlib import import_module

from deskfarm import desktops, tasks
from deskfarm.core.settings import Settings

# A pod's root is read-only. This compiles just what a service loads, and proves that it does load.
for module in ("cli.main", "cli.jobs.pod", "scheduler.__main__", "workers.__main__"):
    import_module(f"deskfarm.{module}")
for module in ("pod.desktop", "isolation.listener", "isolation.install_check"):
    import_module(f"deskfarm.desktops.{module}")
for name in desktops.BACKENDS.names():
    desktops.backend_named(name)
import_module("deskfarm.guest.init.canary")
for module in ("celery.apps.worker", "kombu.transport.redis", "kubernetes.client.api_client"):
    import_module(module)

for image in sys.argv[1:]:
    tasks.prepare(image, Settings.load(), print)
