"""Which import an episode gets, when its task was added to a run that had begun."""

from datetime import UTC, datetime

import pytest

from deskfarm.core.assets import Asset
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store import chunking
from deskfarm.store.archive import Archive
from deskfarm.store.assets import Assets
from deskfarm.store.filesystem import FolderStore
from deskfarm.tasks.assets import for_attempt


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "store")


@pytest.fixture
def bring(store, tmp_path):
    """Imports both parts of a benchmark, as one file that names their edition."""

    def bring(benchmark, edition):
        (folder := tmp_path / edition).mkdir()
        (folder / "edition").write_text(edition)
        files = Assets(store).files(chunking.describe(folder).digest)
        files.commit(chunking.describe(folder, files.add_chunk))
        for name in (f"{benchmark}-checkout", f"{benchmark}-downloads"):
            asset = Asset(name=name, digest=files.digest, size=1, created=datetime.now(UTC))
            Assets(store).add(asset)

    return bring


@pytest.fixture
def editions(store, tmp_path):
    """Of the checkout and the downloads that an episode of this run gets."""

    def editions(run, benchmark):
        task = Task(id="t", format=benchmark, instruction="Do it.", needs=["downloads"])
        farm = Settings(asset_cache=tmp_path / "cache")
        settings = for_attempt(farm, RunSpec(name=run), task, store, CancelToken())
        used = (settings.checkouts.get(benchmark), settings.downloads)
        return [folder and (folder / "edition").read_text() for folder in used]

    return editions


def test_a_run_keeps_what_it_first_used_until_it_is_deleted(store, bring, editions):
    bring("osworld", "old")
    assert editions("early", "osworld") == ["old", "old"]
    bring("osworld", "new")
    assert editions("early", "osworld") == ["old", "old"]
    assert editions("late", "osworld") == ["new", "new"]
    Archive(store).delete("early")
    assert editions("early", "osworld") == ["new", "new"]


@pytest.mark.parametrize(("benchmark", "checkout"), [("osworld", None), ("scienceboard", "first")])
def test_a_first_import_gives_what_was_missing_and_replaces_no_default_graders(
    bring, editions, benchmark, checkout
):
    assert editions("run", benchmark) == [None, None]
    bring(benchmark, "first")
    assert editions("run", benchmark) == [checkout, "first"]
