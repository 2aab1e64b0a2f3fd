"""The worker's side of `guest.kernel`: the code agent's kernel and its interface repository."""

from deskfarm.workers.episode.kernel.session import KernelSession

__all__ = ["KernelSession"]
