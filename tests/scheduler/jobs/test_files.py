"""A job's files, folders, log and curves, through the scheduler and on both stores."""

import itertools
import math
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from deskfarm.client.direct_uploads import DirectUploads
from deskfarm.client.files import RemoteFolder
from deskfarm.core.errors import BadInput, JobStopped, NotFound
from deskfarm.core.jobs import HOLDER_HEADER, JobSpec, Line
from deskfarm.scheduler.metrics import JobsCollector
from deskfarm.store import chunking
from deskfarm.store import jobs as stored_jobs
from deskfarm.store.folders import StoredFolder
from tests.support.farm import running_farm
from tests.support.replica import refusing
from tests.support.trees import read_tree, write_tree
from tests.support.weights import scripted_weights

_NUMBERS = itertools.count()


@pytest.fixture(scope="module", params=["folder", "minio"])
def farm(request, tmp_path_factory):
    store = request.getfixturevalue("minio").settings("jobs") if request.param == "minio" else {}
    with running_farm(tmp_path_factory.mktemp("farm"), **store) as farm:
        yield farm


@pytest.fixture
def job(farm, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(stored_jobs, "PAGE", 3)
    with farm.client().open_job("toy", JobSpec(name=f"job-{next(_NUMBERS)}")) as job:
        yield job


def noise(seed, size):
    return random.Random(seed).randbytes(size)


def test_files_are_put_listed_and_removed(job, tmp_path):
    for path in ("a/b/one", "a/two é?#%", "ab"):
        job.put(path, path.encode())
    job.save_folder("a/saved", write_tree(tmp_path / "in", {".hidden@": b"1"}))
    assert (job.list(), job.list("a")) == (["a", "ab"], ["b", "saved", "two é?#%"])
    assert job.get("a/two é?#%") == "a/two é?#%".encode()
    assert [job.get(path) for path in ("a", "ab/c", "absent")] == [None] * 3
    job.download(tmp_path / "out", "a")
    assert read_tree(tmp_path / "out").keys() == {"b/one", "two é?#%", "saved/.hidden@"}
    job.remove("a")
    assert (job.list(), job.list("a"), job.load_folder("a/saved", tmp_path)) == (["ab"], [], False)


def test_a_path_that_no_disk_could_hold_is_refused(job, tmp_path):
    job.put("a/file", b"")
    job.save_folder("saved", tmp_path)
    for path in ("a", "a/file/under", "saved", "saved/under", "../x", "/x", "a//b", "a@", "a\n"):
        with pytest.raises(BadInput):
            job.put(path, b"")
    with pytest.raises(BadInput, match="in its way"):
        job.save_folder("a/file", tmp_path)


def test_a_cut_upload_changes_nothing_goes_on_and_leaves_no_waste(farm, job, tmp_path, monkeypatch):
    old, new = {"weights": noise(0, 2500)}, {"weights": noise(1, 4000), "sub/config": b"{}"}
    job.save_folder("output", write_tree(tmp_path / "old", old))
    sent, turns, put = [], itertools.count(1), RemoteFolder._put_chunk

    def cut_once(self, digest, *rest):
        sent.append(digest)
        if next(turns) == 3:
            raise KeyboardInterrupt
        put(self, digest, *rest)

    monkeypatch.setattr(RemoteFolder, "_put_chunk", cut_once)
    with pytest.raises(KeyboardInterrupt):
        job.save_folder("output", write_tree(tmp_path / "new", new))
    assert job.load_folder("output", tmp_path / "between")
    assert read_tree(tmp_path / "between") == old

    job.save_folder("output", tmp_path / "new")
    job.download(tmp_path / "after")
    assert (read_tree(tmp_path / "after"), len(sent)) == (new, 5 + 1)
    stored = farm.services.jobs.stored(job.name).folder("output")
    assert len(stored.chunks()) == 5
    job.remove("output")
    assert stored.chunks() == set()


@pytest.mark.parametrize("can_reach", [True, False])
def test_chunks_pass_through_the_scheduler_only_if_the_client_cannot_reach_a_bucket(
    farm, job, tmp_path, monkeypatch, can_reach
):
    relayed, add, sign = [], StoredFolder.add_chunk, StoredFolder.sign_chunk
    holder, nowhere = refusing()

    def elsewhere(*given):
        return (signed := sign(*given)) and signed.model_copy(update={"url": nowhere})

    monkeypatch.setattr(StoredFolder, "add_chunk", lambda *given: relayed.append(add(*given)))
    monkeypatch.setattr(StoredFolder, "sign_chunk", sign if can_reach else elsewhere)
    with holder:
        job.save_folder("output", write_tree(tmp_path / "in", files := {"a": noise(0, 2500)}))
    job.download(tmp_path / "out")
    assert read_tree(tmp_path / "out") == files
    assert len(relayed) == (0 if can_reach and farm.settings.store else 3)


def test_a_server_that_only_has_the_buckets_address_gets_none_of_the_folder(
    job, tmp_path, monkeypatch
):
    taken, files = [], {"a": noise(0, 2500)}
    monkeypatch.setattr(DirectUploads, "put", lambda _, __, chunk: not taken.append(chunk))
    job.save_folder("output", write_tree(tmp_path / "in", files))
    job.download(tmp_path / "out")
    assert read_tree(tmp_path / "out") == files
    assert [chunk in files["a"] for chunk in taken] == [False]


def test_only_the_holder_gets_a_signature(farm, job):
    route = f"/jobs/{job.name}/folder/chunks/{'0' * 64}/signature"
    request = {"params": {"path": "output", "size": 1}, "headers": {HOLDER_HEADER: "another"}}
    with pytest.raises(JobStopped):
        farm.client().connection.send("POST", route, **request)


def test_a_folder_that_changed_since_it_was_hashed_is_refused(farm, tmp_path):
    client, folder = farm.client(), scripted_weights(tmp_path, "one")
    client.publish("changing", scripted_weights(tmp_path, "first"), base="any")
    manifest = chunking.describe(folder)
    path = folder / "adapter_model.safetensors"
    path.write_bytes(path.read_bytes().replace(b"one", b"two"))
    remote = RemoteFolder(client.connection, f"/weights/changing/files/{manifest.digest}")
    with pytest.raises(BadInput, match="did its folder change"):
        remote.send(folder, manifest)


def test_a_folder_is_copied_from_the_job_or_from_published_weights(farm, job, tmp_path):
    client, folder = farm.client(), scripted_weights(tmp_path, "long" * 9)
    weights = client.publish(job.name, folder, base="any")
    job.copy_folder("model", weights)
    client.withdraw(job.name, weights.version)
    job.copy_folder("output", "model")
    job.remove("model")
    for source in ("model", weights):
        with pytest.raises(NotFound):
            job.copy_folder("output", source)
    job.download(tmp_path / "out")
    assert read_tree(tmp_path / "out") == read_tree(folder)


def test_the_log_keeps_every_threads_lines_and_a_repeated_request_once(farm, job):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job.say, "abcdefg"))
    for _ in range(2):
        line = Line(at=datetime(2020, 1, 1, tzinfo=UTC), text="h")
        farm.services.jobs.stored(job.name).add_line(line)
    job.say("half \ud800")
    texts = [line.text for line in job.log()]
    assert (sorted(texts[:7]), texts[7:]) == (list("abcdefg"), ["h", "half \ufffd"])
    assert [line.text for line in job.log(4)] == texts[4:]


def test_a_step_recorded_again_replaces_the_old_and_prometheus_gets_the_last(farm, job):
    for step in (10, 2, 9):
        job.record(step, {"loss": step, "kl": 0.5})
    job.record(10, {"loss": 1, "kl": math.nan, "reward": None})
    assert job.curves() == {"loss": {2: 2, 9: 9, 10: 1}, "kl": {2: 0.5, 9: 0.5}}
    assert list(job.curves()["loss"]) == [2, 9, 10]
    scraped = {
        (sample.name.removeprefix("deskfarm_job_"), sample.labels.get("curve")): sample.value
        for family in JobsCollector(farm.services.jobs).collect()
        for sample in family.samples
        if sample.labels["name"] == job.name
    }
    state = {("running", None): 1, ("starts", None): 1, ("step", None): 10}
    assert scraped == state | {("curve", "loss"): 1, ("curve", "kl"): 0.5}
