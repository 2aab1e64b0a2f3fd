import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.scheduler import admission
from deskfarm.store import open_store
from deskfarm.store.weights import Catalog
from tests.support.model import MODEL
from tests.support.replica import Replica, pool_of, refusing

CLUSTER = {"backends": ["pod", "vm"], "desktop_images": {"pod": {"base": "a:1", "lab": "b:1"}}}


def admit(spec, **settings):
    settings = Settings(**settings)
    spec = admission.with_farm_defaults(RunSpec.model_validate(spec), settings)
    admission.check_policy(spec.policy, settings, Catalog(open_store(settings)))
    return spec


def pooled(model=MODEL, **policy):
    return {"policy": {"kind": "vllm", "model": model, **policy}}


@pytest.fixture
def loading():
    holder, url = refusing()
    with holder:
        yield {MODEL: pool_of(url, max_images=5), "another": pool_of(url)}


def test_an_image_that_the_cluster_lacks_is_refused_with_those_it_has():
    assert admit({"desktop": {"image": "lab"}}, **CLUSTER).desktop.backend == "pod"
    with pytest.raises(BadInput, match=r"desktop\.image=osworld: .* has base, lab\."):
        admit({"desktop": {"image": "osworld"}}, **CLUSTER)
    with pytest.raises(BadInput, match="for desktop=vm this farm has no image"):
        admit({"desktop": {"backend": "vm"}}, **CLUSTER)


def test_a_model_that_no_pool_serves_is_refused_with_those_served(loading):
    with pytest.raises(
        BadInput, match=r"policy\.model: .* typo\. Its pools serve another, scripted"
    ):
        admit(pooled("typo"), pools=loading)
    with pytest.raises(BadInput, match="It has no pools"):
        admit(pooled())


def test_a_pool_that_is_loading_takes_the_run(loading):
    assert admit(pooled(), pools=loading).policy.url is None


@pytest.mark.parametrize(
    ("spec", "key"),
    [
        (pooled(server_args=["--seed=1"]), "policy.server_args"),
        (pooled(url="http://127.0.0.1:1/v1"), "policy.url"),
        (pooled(credential="mine"), "policy.credential"),
        (pooled(extra_body={"messages": []}), "policy.extra_body"),
        (pooled() | {"agent": {"max_images": 6}}, "agent.max_images"),
    ],
)
def test_what_a_pool_would_ignore_or_reject_is_refused(loading, spec, key):
    with pytest.raises(BadInput, match=f"^{key}"):
        admit(spec, pools=loading)


def test_servers_that_serve_another_model_are_found_out_at_once():
    with Replica([], models=["other"]) as replica, pytest.raises(BadInput, match="It serves other"):
        admit(pooled(), pools={MODEL: pool_of(replica)})
