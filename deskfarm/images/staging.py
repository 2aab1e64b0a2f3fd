"""Filling a large folder of a cache, so that it gets its name only when it is complete."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(folder: Path, draft: Path) -> Iterator[Path]:
    """The block makes `draft`, which then becomes `folder`. The caller holds a lock on `draft`.

    `atomic_write` would not do: a killed build leaves gigabytes, which the next build finds only
    under a fixed name, and a builder that drops its privileges cannot enter a private folder.
    """
    shutil.rmtree(draft, ignore_errors=True)
    try:
        yield draft
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
