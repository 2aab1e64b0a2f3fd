"""Publisher through the client, and what runs may ask for. Each test has a line of its own."""

from contextlib import ExitStack

import pytest

from deskfarm.client.files import RemoteFolder
from deskfarm.core.errors import BadInput, Forbidden, NotFound
from deskfarm.core.pools import Pool
from deskfarm.core.spec import TasksSpec
from deskfarm.protocol.probes import Probe, ProbePrompt
from deskfarm.store import chunking
from deskfarm.store.filesystem import FolderStore
from deskfarm.tasks import load
from tests.support.farm import running_farm, write_task
from tests.support.model import MODEL
from tests.support.replica import refusing
from tests.support.weights import ScriptedVllm, proxy_to, scripted_weights, write_weights

KINDS = {"adapters": ["lora"], "whole": ["full"], "plain": []}
"""The other pools, by their models. They are all still loading."""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Its pool for `MODEL` has two replicas, and takes adapters."""
    home = tmp_path_factory.mktemp("farm")
    with ExitStack() as stack:
        holder, nowhere = refusing()
        stack.enter_context(holder)
        pools = {name: Pool(name=name, urls=[nowhere], weights=k) for name, k in KINDS.items()}
        vllms = [stack.enter_context(ScriptedVllm()) for _ in range(2)]
        store = FolderStore(home / "store")
        urls = [stack.enter_context(proxy_to(v, store, home / str(v.port))) for v in vllms]
        pools[MODEL] = Pool(name="small", urls=urls, weights=["lora"])
        farm = stack.enter_context(running_farm(home, pools=pools))
        farm.vllms = vllms
        yield farm


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    [loaded] = load(TasksSpec(path=write_task(tmp_path_factory.mktemp("tasks") / "a")))
    return loaded


@pytest.fixture
def name(request):
    return f"line-{request.node.originalname[5:60]}"


@pytest.fixture
def alice(shared):
    with shared.client("alice") as client:
        yield client


@pytest.fixture
def publish(alice, name, tmp_path):
    def publish(word, kind="lora", *, base=MODEL, by=alice, **options):
        return by.publish(name, scripted_weights(tmp_path, word, kind), base=base, **options)

    return publish


@pytest.fixture
def submit(alice, task):
    runs = []

    def submit(weights, model=MODEL, *, open=False, policy=(), **spec):
        policy = {"kind": "vllm", "model": model, "weights": weights, **dict(policy)}
        runs.append(
            alice.submit({"policy": policy, **spec}, tasks=[] if open else [task], open=open)
        )
        return runs[-1]

    yield submit
    for run in runs:
        run.cancel()


def test_versions_count_up_and_the_same_files_again_change_nothing(alice, name, publish):
    assert alice.weights(name) == []
    first, second = publish("one"), publish("two")
    assert [(w.version, w.kind, w.base) for w in (first, second)] == [
        (1, "lora", MODEL),
        (2, "lora", MODEL),
    ]
    assert (publish("two"), publish("one", version=1)) == (second, first)
    assert alice.weights(name) == [first, second]
    assert publish("two", version=7).ref == f"{name}@7"


def test_a_version_never_changes_even_once_it_is_withdrawn(alice, name, publish):
    first = publish("one")
    for _ in range(2):
        with pytest.raises(BadInput, match="@1 was published with other files"):
            publish("two", version=1)
        assert alice.withdraw(name, 1)
    assert publish("two").version == 2
    assert publish("one", version=1) == first == alice.weights(name)[0]


def test_withdrawing_frees_the_files_that_no_other_version_has(shared, alice, name, publish):
    files = shared.services.publishing.catalog.files(name, publish("same").digest)
    publish("same", version=2)
    alice.withdraw(name, 1)
    assert files.chunks()
    alice.withdraw(name, 2)
    assert (files.chunks(), files.manifest(), alice.weights(name)) == (set(), None, [])
    with pytest.raises(NotFound, match="no weights"):
        alice.withdraw(name, 3)


def test_a_line_keeps_its_base_model_and_its_kind(alice, publish, tmp_path):
    publish("one")
    with pytest.raises(BadInput, match=r"^base: .* are for scripted, not other"):
        publish("two", base="other")
    with pytest.raises(BadInput, match="@1 is lora weights, and these are full"):
        publish("big", "full")
    with pytest.raises(BadInput, match=r"^version: "):
        publish("two", version=0)
    with pytest.raises(BadInput, match="is no name for weights"):
        alice.publish("a@1", tmp_path / "one", base=MODEL)


@pytest.mark.parametrize(
    ("kind", "config", "complaint"),
    [("lora", {"use_dora": True}, "@1 whole: the adapter has use_dora"), ("full", {}, "^kind: ")],
)
def test_the_farm_checks_files_that_its_client_did_not_and_frees_them(
    shared, alice, name, tmp_path, kind, config, complaint
):
    folder = write_weights(tmp_path, "lora", {"a": ("U8", [1], b"1")}, **config)
    digest = chunking.describe(folder).digest
    route, offer = f"/weights/{name}", {"base": MODEL, "kind": kind, "digest": digest}
    alice.connection.send("POST", route, json=offer)
    RemoteFolder(alice.connection, f"{route}/files/{digest}").send(folder)
    with pytest.raises(BadInput, match=complaint):
        alice.connection.send("POST", route, json=offer)
    assert alice.weights(name) == []
    assert not shared.services.publishing.catalog.files(name, digest).chunks()


def test_a_client_that_has_the_base_model_uploads_nothing_that_misfits_it(
    shared, alice, name, publish, tmp_path
):
    with pytest.raises(BadInput, match=r"weight is \[1, 20\] of U8, and the base model"):
        publish("long" * 5, "full", base=str(scripted_weights(tmp_path, "base", "full")))
    assert shared.services.publishing.catalog.line(name) is None


def test_a_runs_owner_can_probe_each_replica_with_any_version(shared, name, publish, submit):
    run = submit(name, open=True, policy={"extra_body": {"stop": "e", "a": 1}})
    publish("one")
    publish("two")
    probe = Probe(version=1, prompts=[ProbePrompt(text="Hi", seed=7)], tokens=5)
    replicas = run.probe(probe)
    assert [each.url for each in replicas] == shared.settings.pools[MODEL].urls
    for vllm, replica in zip(shared.vllms, replicas, strict=True):
        assert b"echo one" in bytes(replica.replies[0].token_ids)
        assert [vllm.requests[-1].body.get(key) for key in ("seed", "a", "stop")] == [7, 1, None]
    with pytest.raises(Forbidden):
        shared.client("bobby").run(run.name).probe(probe)
    [loading] = submit(f"{name}2", "adapters", open=True).probe(
        probe.model_copy(update={"version": 0})
    )
    assert "gave no reply" in loading.unavailable


def test_nobody_else_can_publish_to_the_line_that_a_run_follows(shared, name, publish, submit):
    submit(name, open=True)
    with pytest.raises(Forbidden, match="are alice's"):
        publish("theirs", by=shared.client("bobby"))
    publish("one")
    with pytest.raises(Forbidden):
        shared.client("bobby").withdraw(name, 1)


def test_an_evaluation_is_pinned_to_the_newest_version_and_keeps_it(alice, name, publish, submit):
    publish("one")
    run = submit(name, name="pinned")
    publish("two")
    assert run.info().spec.policy.weights == f"{name}@1"
    assert not alice.withdraw(name, 1)
    run.cancel()
    with pytest.raises(BadInput, match=r"another experiment: policy\.weights was"):
        submit(name, name="pinned")
    assert alice.withdraw(name, 1)
    with pytest.raises(BadInput, match=r"^policy\.weights: .*@1 were withdrawn"):
        submit(f"{name}@1", name="pinned")


def test_the_newest_version_stays_while_a_run_follows_its_line(alice, name, publish, submit):
    submit(name, open=True)
    publish("one")
    publish("two")
    assert [alice.withdraw(name, version) for version in (1, 2)] == [True, False]


def test_weights_that_cannot_be_served_are_refused_before_the_run_exists(
    shared, alice, name, publish, submit
):
    publish("one")
    publish("broken")
    before, bare = len(alice.runs()), {"url": shared.vllms[0].url}
    for weights, model, complaint in [
        (name + "x", MODEL, f"nothing is published as {name}x; did you mean {name}"),
        (f"{name}@3", MODEL, "the newest are .*@2"),
        (f"{name}@01", MODEL, "write NAME or NAME@VERSION"),
        (name, "adapters", "is for scripted, and policy.model is adapters"),
        ("other@0", "plain", "the pool plain takes no published weights"),
        (f"{name}@2", MODEL, "rank 128 is greater than"),
    ]:
        with pytest.raises(BadInput, match=rf"^policy\.weights: .*{complaint}"):
            submit(weights, model)
    with pytest.raises(BadInput, match=r"policy\.weights needs policy=vllm"):
        submit(name, policy=bare | {"kind": "openai"})
    assert len(alice.runs()) == before


def test_a_server_without_the_proxy_is_found_out_at_once(farm, task):
    with ScriptedVllm() as vllm, pytest.raises(BadInput, match="takes no published weights"):
        policy = {"kind": "vllm", "model": MODEL, "url": vllm.url, "weights": "any"}
        farm.client().submit({"policy": policy}, tasks=[task], open=True)


def test_a_pool_takes_only_its_own_kind_of_weights(name, publish, submit):
    publish("big", "full", base="adapters")
    with pytest.raises(BadInput, match="is full weights, and the pool adapters takes only lora"):
        submit(name, "adapters")


def test_a_pool_that_takes_full_weights_serves_one_line_at_a_time(submit):
    training = submit("mine", "whole", open=True, name="training")
    evaluation = submit("mine@0", "whole")
    for weights in ("theirs@0", None):
        with pytest.raises(BadInput, match=r"one line .* has it for the weights mine\. Wait"):
            submit(weights, "whole")
    submit("one@0", "adapters")
    submit("another@0", "adapters")
    training.cancel()
    evaluation.cancel()
    submit(None, "whole")
    with pytest.raises(BadInput, match="has it for its base model"):
        submit("mine", "whole", open=True, name="training")


@pytest.mark.desktop
def test_an_open_run_gets_each_version_even_from_replicas_that_restarted(
    shared, name, publish, submit, task
):
    run = submit(name, open=True, agent={"mode": "cli", "max_steps": 1})
    shared.start_worker()
    episodes, seen = run.episodes(), []
    for word in ("one", "two"):
        publish(word)
        for vllm in shared.vllms:
            vllm.restart()
        run.add(word, task)
        episode = next(episodes)
        seen.append((episode.weight_version, episode.steps[0].actions[0].output.strip()))
    assert seen == [(1, "one"), (2, "two")]
