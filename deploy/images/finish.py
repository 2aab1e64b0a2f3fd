"""The last step in the build of the farm's image. The arguments name desktop images."""

import sys
from importlib import import_module

from deskfarm import tasks
from deskfarm.core.settings import Settings

# A pod's root is read-only. This compiles just what a service loads, and proves that it does load.
for module in ("cli.main", "cli.jobs.pod", "scheduler.__main__", "workers.__main__"):
    import_module(f"deskfarm.{module}")
for module in ("pod", "isolation.listener", "isolation.install_check"):
    import_module(f"deskfarm.desktops.{module}")
import_module("deskfarm.guest.init.canary")
for module in ("celery.apps.worker", "kombu.transport.redis", "kubernetes.client.api_client"):
    import_module(module)

for image in sys.argv[1:]:
    tasks.prepare(image, Settings.load(), print)
