"""How a run's interface repository reaches the farm, and what is refused on the way."""

import pytest

from deskfarm.client.files import find_interface
from deskfarm.core import interfaces
from deskfarm.core.errors import BadInput
from deskfarm.core.model import digest_of
from deskfarm.store.blobs import Blobs
from tests.support.farm import write_task

FILES = {"helpers/a.py": b"def f(): pass\n"}


def read_job_file(job, path):
    return {("tools", "variants/v3/interface.tar"): interfaces.pack(FILES)}.get((job, path))


def test_a_source_is_a_shipped_name_before_a_folder_or_else_a_variant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "seed/helpers").mkdir(parents=True)
    (tmp_path / "seed/helpers/a.py").write_bytes(FILES["helpers/a.py"])
    assert find_interface("seed", read_job_file) == interfaces.seed()
    assert (
        find_interface("./seed", read_job_file)
        == find_interface("job:tools@v3", read_job_file)
        == FILES
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("sead", "there is no sead: give a folder, job:NAME@VARIANT or one of seed"),
        ("job:tools", "not of the form"),
        ("job:tools@../v3", "not of the form"),
        ("job:tools@v4", "has no variant v4"),
        (__file__, "is not a folder"),
    ],
    ids=["misspelt", "no variant", "a path as variant", "unknown variant", "a file"],
)
def test_a_bad_source_is_refused_by_its_setting(source, cause):
    with pytest.raises(BadInput, match=rf"^agent\.interface: .*{cause}"):
        find_interface(source, read_job_file)


def test_the_farm_takes_only_a_repository_that_it_has_and_has_checked(farm, tmp_path):
    client, spec = farm.client(), {"tasks": {"path": write_task(tmp_path / "a")}}
    escaping = Blobs(farm.store).put(interfaces.pack({"../a.py": b""}))
    for digest, cause in ((escaping, "leads outside"), ("0" * 64, "was not uploaded")):
        with pytest.raises(BadInput, match=cause):
            client.submit(spec | {"agent": {"interface_digest": digest}})
    assert client.runs() == []

    agent = client.submit(spec, interface=FILES).info().spec.agent
    assert agent.interface_digest == digest_of(interfaces.pack(FILES))
