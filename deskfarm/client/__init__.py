"""The Python API. It speaks HTTP to a scheduler, whether on this machine or a cluster."""

from deskfarm.client.farm import Farm, connect
from deskfarm.client.job import Job, JobView
from deskfarm.client.leased_desktop import DesktopView, LeasedDesktop
from deskfarm.client.run import Run, RunStopped
from deskfarm.client.samples import Sample, SampledGroup

__all__ = [
    "DesktopView",
    "Farm",
    "Job",
    "JobView",
    "LeasedDesktop",
    "Run",
    "RunStopped",
    "Sample",
    "SampledGroup",
    "connect",
]
