import pytest

from deskfarm.scheduler.contexts import SHORT
from tests.support.desktops import eventually
from tests.support.farm import start_farm, write_task  # noqa: F401
from tests.support.model import MODEL
from tests.support.replica import Replica, pool_of, refusing


def submit(farm, folder, agent=None, **policy):
    policy |= {"kind": "vllm", "model": MODEL}
    spec = {"name": "run", "policy": policy, "tasks": {"path": write_task(folder / "task")}}
    run = farm.client().submit(spec | {"agent": agent or {}})
    return lambda: run.info().provenance.deviations


@pytest.mark.parametrize(
    ("agent", "recorded"), [({}, [f"{SHORT}: 20,000 tokens."]), ({"context_tokens": 20_000}, [])]
)
def test_a_run_records_a_pools_longest_context_if_it_counts_on_more(
    start_farm,  # noqa: F811
    tmp_path,
    agent,
    recorded,
):
    with Replica([], context=9000) as short, Replica([], context=20_000) as long:
        farm = start_farm(pools={MODEL: pool_of(short, long)})
        assert submit(farm, tmp_path, agent)() == recorded


def test_a_run_records_the_context_of_the_server_that_was_started_for_it(start_farm, tmp_path):  # noqa: F811
    with Replica([], context=9000) as server:
        deviations = submit(start_farm(), tmp_path, url=server.url)
    assert deviations() == [f"{SHORT}: 9,000 tokens."]


def test_a_run_records_each_context_that_its_pool_comes_to_have(start_farm, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("deskfarm.scheduler.contexts.READ_SECONDS", 0)
    holder, url = refusing()
    deviations = submit(start_farm(pools={MODEL: pool_of(url)}), tmp_path)
    assert deviations() == []
    with holder, Replica([], context=9000, port=holder.getsockname()[1]) as replica:
        eventually(lambda: deviations() == [f"{SHORT}: 9,000 tokens."])
        replica.context = 5000
        eventually(lambda: deviations()[1:] == [f"{SHORT}: 5,000 tokens."])
