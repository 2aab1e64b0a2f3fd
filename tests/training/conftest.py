from functools import partialmethod

import pytest

from deskfarm.client import Run
from deskfarm.training.rollouts import batches
from tests.support.tiny import build_model


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return build_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def tiny(tiny_folder):
    """The tiny model's folder. It runs on one thread, since more only spin on a busy machine.

    Child processes get one thread too, so that their sums match this process's bit for bit.
    """
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield tiny_folder
    torch.set_num_threads(threads)


@pytest.fixture
def short_polls(monkeypatch):
    """`Rollouts` polls while it waits for a batch, and waits out one long poll as it closes."""
    monkeypatch.setattr(batches, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(Run, "_pages", partialmethod(Run._pages, seconds=0.05))
