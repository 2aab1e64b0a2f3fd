"""One learner process of several. It serves its job's calls on a socket, until that closes."""

import os
import sys
import traceback
from contextlib import suppress
from datetime import timedelta
from multiprocessing.connection import Connection

import torch

from deskfarm.core.errors import DeskfarmError, FarmFault
from deskfarm.training.learner.host import LearnerHost

_COLLECTIVE_TIMEOUT = timedelta(hours=2)
"""The time-out is long because the slowest learner may still be downloading the model."""


def serve(job: Connection) -> None:
    host = LearnerHost()
    while True:
        method, arguments = job.recv()
        try:
            reply = host.call(method, arguments)
        except DeskfarmError as error:
            job.send(error)
        except Exception:
            job.send(FarmFault(f"a learner failed:\n{traceback.format_exc()}"))
        else:
            job.send(reply)


def join_process_group(rendezvous: str) -> None:
    """The rendezvous is a file, because torch's TCP store would listen on every address."""
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.distributed.init_process_group(
        "nccl" if torch.cuda.is_available() else "gloo",
        store=torch.distributed.FileStore(rendezvous, size),
        rank=rank,
        world_size=size,
        timeout=_COLLECTIVE_TIMEOUT,
    )


if __name__ == "__main__":
    join_process_group(sys.argv[2])
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
