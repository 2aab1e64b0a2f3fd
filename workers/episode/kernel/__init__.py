"""A desktop with a kernel and an interface repository in it, on any backend."""

from deskfarm.workers.episode.kernel.session import Workbench

__all__ = ["Workbench"]
