"""A real policy and a real proxy, with a scripted vLLM that answers as the weights it holds."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx
import pytest

from deskfarm.core.errors import BadInput, Outage, PolicyFailed, Revoked
from deskfarm.core.spec import PolicySpec
from deskfarm.core.weights import Weights
from deskfarm.inference.pools import replicas
from deskfarm.inference.weights import checks
from deskfarm.inference.weights.loader import KEPT
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store import chunking
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from deskfarm.store.weights import Catalog
from tests.support.desktops import eventually
from tests.support.model import MODEL, Fault, Hang
from tests.support.policies import HELLO, policy_for
from tests.support.prometheus import free_port
from tests.support.weights import ScriptedVllm, proxy_to, scripted_weights, write_weights


class Bench:
    def __init__(self, stack, folder, key=None, **options):
        self._stack, self._folder, self.key = stack, folder, key
        self.store, self.copies = FolderStore(folder / "store"), folder / "copies"
        self.catalog = Catalog(self.store)
        self.vllm = stack.enter_context(ScriptedVllm(key=key, **options))
        self.vllm.script = lambda word: word
        self._proxy = stack.enter_context(ExitStack())
        self.restart_proxy()

    def restart_proxy(self):
        self._proxy.close()
        running = proxy_to(self.vllm, self.store, self.copies, key=self.key)
        self.url = self._proxy.enter_context(running)

    def publish(self, name, word, kind="lora"):
        folder = scripted_weights(self._folder / kind, word, kind)
        files = self.catalog.files(name, chunking.describe(folder).digest)
        files.commit(manifest := chunking.describe(folder, files.add_chunk))
        version = len(self.catalog.numbers(name)) + 1
        fields = {"digest": manifest.digest, "size": manifest.size, "created": datetime.now(UTC)}
        return self.catalog.add(
            Weights(name=name, version=version, kind=kind, base=MODEL, **fields)
        )

    def episode(self, weights, cancel_token=None):
        """A function that makes the episode's next call."""
        spec = PolicySpec(kind="vllm", model=MODEL, url=self.url, weights=weights, patience=0)
        more = {"catalog": self.catalog, "key": self.key, "cancel_token": cancel_token}
        policy = self._stack.enter_context(policy_for(spec, Blobs(self.store), **more))
        return lambda: policy.complete(HELLO)

    def complete(self, weights):
        return said(self.episode(weights)())


def said(call):
    return call.text, call.weight_version


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda **options: Bench(stack, tmp_path, **options)


@pytest.fixture
def bench(start):
    return start()


@pytest.mark.parametrize("kind", ["lora", "full"])
def test_each_call_is_answered_by_the_version_that_it_is_recorded_under(bench, kind):
    for word in ("one", "two"):
        bench.publish("tuned", word, kind)
    asked = ["tuned@0", "tuned@2", "tuned@1", None, "tuned"]
    answers = [("base", 0), ("two", 2), ("one", 1), ("base", None), ("two", 2)]
    assert [bench.complete(weights) for weights in asked] == answers
    assert bench.episode("tuned@1")().model == "tuned@1"


def test_an_episode_keeps_the_adapter_that_was_newest_when_it_began(bench):
    episodes = []
    for word in ("one", "two"):
        episodes.append(bench.episode("tuned"))
        episodes[-1]()
        bench.publish("tuned", word)
    assert [said(call()) for call in episodes] == [("base", 0), ("one", 1)]


def test_an_episode_moves_on_to_newer_full_weights_unless_its_run_is_pinned(bench):
    following, pinned = bench.episode("tuned"), bench.episode("tuned@1")
    assert said(following()) == ("base", 0)
    for version, word in enumerate(("one", "two"), start=1):
        bench.publish("tuned", word, "full")
        assert [said(following()), said(pinned())] == [(word, version), ("one", 1)]


def test_an_adapter_is_never_put_on_top_of_other_full_weights(bench):
    bench.publish("whole", "big", "full")
    bench.publish("adapted", "small")
    assert [bench.complete("whole")[0], bench.complete("adapted")[0]] == ["big", "small"]


def test_full_weights_do_not_change_under_a_call(bench):
    for word in ("one", "two"):
        bench.publish("tuned", word, "full")
    bench.vllm.go_on.clear()
    with ThreadPoolExecutor() as threads:
        first = threads.submit(bench.episode("tuned@1"))
        assert bench.vllm.asked.wait(60)
        second = threads.submit(bench.episode("tuned@2"))
        eventually((bench.copies / "tuned@2").exists)
        # This has been to vLLM and back, so the second call has had its chance to go there too.
        assert replicas.read(bench.url, None)
        bench.vllm.go_on.set()
        assert [said(first.result()), said(second.result())] == [("one", 1), ("two", 2)]


@pytest.mark.parametrize("kind", ["lora", "full"])
def test_calls_that_arrive_together_load_their_weights_once(bench, kind):
    bench.publish("tuned", "one", kind)
    calls = [bench.episode("tuned") for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(lambda call: said(call()), calls)) == {("one", 1)}
    assert bench.vllm.reloads == (kind == "full")


@pytest.mark.parametrize("kind", ["lora", "full"])
def test_vllm_and_the_proxy_may_each_restart_alone(bench, kind):
    bench.publish("tuned", "one", kind)
    assert bench.complete("tuned") == ("one", 1)
    bench.vllm.restart()
    assert bench.complete("tuned") == ("one", 1)
    bench.restart_proxy()
    assert [bench.complete(None), bench.complete("tuned")] == [("base", None), ("one", 1)]


@pytest.mark.parametrize("kind", ["lora", "full"])
def test_only_the_versions_used_last_stay_on_the_replica(bench, kind):
    refs = [bench.publish("tuned", f"w{n}", kind).ref for n in range(KEPT[kind] + 1)]
    for ref in (*refs[:-1], refs[0], refs[-1]):
        bench.complete(ref)
    kept = set(refs) - {refs[1]}
    assert {copy.name for copy in bench.copies.glob("*@*")} == kept
    eventually(lambda: len(list(bench.copies.iterdir())) == len(kept))
    assert set(bench.vllm.adapters) == (kept if kind == "lora" else set())
    assert bench.complete(refs[1]) == ("w1", 2)


def test_a_download_that_a_kill_cut_short_is_freed_at_the_next_start(bench):
    draft = scripted_weights(bench.copies, ".draft")
    bench.restart_proxy()
    eventually(lambda: not draft.exists())


def test_an_adapter_stays_while_a_call_uses_it(bench):
    first, *later = (bench.publish("tuned", f"w{n}") for n in range(KEPT["lora"] + 1))
    bench.vllm.go_on.clear()
    with ThreadPoolExecutor() as threads:
        call = threads.submit(bench.episode(first.ref))
        assert bench.vllm.asked.wait(60)
        for weights in later:
            checks.probe(bench.url, None, weights)
        bench.vllm.go_on.set()
        assert said(call.result()) == ("w0", 1)


def test_a_reload_that_fails_answers_no_call_and_is_undone_for_the_next(bench):
    for word in ("one", "broken"):
        bench.publish("tuned", word, "full")
    assert bench.complete("tuned@1") == ("one", 1)
    with pytest.raises(PolicyFailed, match=r"cannot be loaded: .*size mismatch"):
        bench.complete("tuned@2")
    assert bench.complete("tuned@1") == ("one", 1)


def test_weights_that_cannot_be_had_are_a_fault_and_never_the_base_models_answer(start):
    bench = start(takes=["lora"])
    bench.catalog.withdraw(bench.publish("gone", "one"))
    bench.publish("whole", "big", "full")
    for weights, cause in (("gone@1", "were withdrawn"), ("whole", "not started to take such")):
        with pytest.raises(PolicyFailed, match=cause):
            bench.complete(weights)
    assert bench.vllm.requests == []


def test_weights_that_misfit_the_servers_own_model_never_reach_it(bench):
    misfit, fitting = (bench.publish("tuned", word, "full") for word in ("long" * 5, "four"))
    with pytest.raises(BadInput, match=r"policy.weights: .*would not serve tuned@1 whole"):
        checks.probe(bench.url, None, misfit)
    checks.probe(bench.url, None, fitting)
    with pytest.raises(PolicyFailed, match="would not serve tuned@1 whole"):
        bench.complete(misfit.ref)
    assert bench.vllm.reloads == 0
    assert bench.complete(fitting.ref) == ("four", 2)


def test_an_adapter_of_a_layer_that_the_servers_model_lacks_never_reaches_it(start, tmp_path):
    base = write_weights(tmp_path / "base", "full", {"other.weight": ("U8", [1], b"1")})
    bench = start(root=str(base))
    with pytest.raises(PolicyFailed, match="it adapts word, which the base model lacks"):
        bench.complete(bench.publish("adapted", "small").ref)
    assert bench.vllm.adapters == {}


@pytest.mark.parametrize("kind", ["lora", "full"])
def test_a_proxy_that_cannot_read_the_base_model_serves_only_that_model(start, tmp_path, kind):
    bench = start(root=str(tmp_path / "elsewhere"))
    weights = bench.publish("tuned", "one", kind)
    with pytest.raises(BadInput, match=r"tuned@1 cannot be checked against \S+/elsewhere"):
        checks.probe(bench.url, None, weights)
    with pytest.raises(PolicyFailed, match="finds no safetensors files"):
        bench.complete(weights.ref)
    assert (bench.vllm.reloads, bench.vllm.adapters) == (0, {})
    assert bench.complete("tuned@0") == ("base", 0)


def test_a_vllm_that_is_down_is_an_outage_and_its_replica_is_not_ready(bench):
    assert replicas.read(bench.url, None) == replicas.ReplicaLoad(waiting=0)
    bench.vllm.__exit__()
    assert replicas.read(bench.url, None) is None
    with pytest.raises(Outage, match="vLLM does not answer"):
        bench.complete(None)


def test_an_engine_that_dies_under_a_load_is_an_outage_and_no_fault_of_the_weights(bench):
    weights = bench.publish("tuned", "one")
    bench.vllm.load_adapter = lambda _: Fault(500, "EngineCore encountered an issue. See above.")
    checks.probe(bench.url, None, weights)
    with pytest.raises(Outage, match="answered 503"):
        bench.complete(weights.ref)


def test_a_load_that_a_dead_engine_leaves_unanswered_is_an_outage(bench):
    def die(_):
        bench.vllm.__exit__()
        bench.vllm.go_on.wait(60)

    weights = bench.publish("tuned", "one")
    bench.vllm.go_on.clear()
    bench.vllm.load_adapter = die
    with pytest.raises(Outage, match="vLLM does not answer"):
        bench.complete(weights.ref)


def test_a_slow_load_is_waited_for(bench, monkeypatch):
    monkeypatch.setattr("deskfarm.inference.weights.engine._HEALTH_SECONDS", 0.01)
    bench.vllm.load_adapter = lambda _: time.sleep(0.2)
    assert bench.complete(bench.publish("tuned", "one").ref) == ("one", 1)


def test_a_cancelled_call_is_ended_at_vllm_too(bench):
    bench.vllm.script, cancel_token = lambda _: Hang(), CancelToken()
    with ThreadPoolExecutor() as threads:
        call = threads.submit(bench.episode(None, cancel_token))
        assert bench.vllm.asked.wait(60)
        cancel_token.revoke()
        assert isinstance(call.exception(), Revoked)
    assert bench.vllm.hung_up.wait(60)


def test_nothing_is_loaded_without_the_key_and_vllms_own_routes_are_closed(start):
    bench = start(key="the-key")
    bench.publish("tuned", "one")
    with httpx.Client(base_url=bench.url.removesuffix("/v1"), trust_env=False, timeout=60) as http:
        assert http.post("/v1/chat/completions", json={"model": "tuned@1"}).status_code == 401
        assert http.put("/v1/weights/tuned@1").status_code == 401
        assert http.get("/health").is_success
        http.headers["Authorization"] = "Bearer the-key"
        for route in ("/collective_rpc", "/pause", "/v1/load_lora_adapter"):
            assert http.post(route, json={}).status_code == 404
    assert bench.vllm.adapters == {}
    assert bench.complete("tuned") == ("one", 1)


def test_the_proxy_runs_as_a_program_of_its_own(bench, tmp_path, monkeypatch):
    bench.publish("tuned", "one")
    monkeypatch.setenv("DESKFARM_HOME", str(tmp_path))
    port, tether = free_port(), ["setpriv", "--pdeathsig", "KILL"]
    program = [sys.executable, "-m", "deskfarm.inference.weights", f"--port={port}"]
    with subprocess.Popen([*tether, *program, bench.vllm.url, tmp_path / "own"]) as process:
        try:
            bench.url = f"http://127.0.0.1:{port}/v1"
            eventually(lambda: replicas.read(bench.url, None))
            assert bench.complete("tuned") == ("one", 1)
        finally:
            process.terminate()
