import json

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.spec import PolicySpec
from deskfarm.inference.credentials import key_for

URL = "http://127.0.0.1:8000/v1"


@pytest.fixture
def bind(settings):
    (settings.home / "credentials").mkdir(parents=True)
    return (settings.home / "credentials" / "lab.json").write_text


def policy(url=URL):
    return PolicySpec(kind="openai", model="m", url=url, credential="lab")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_goes_only_to_the_url_that_it_is_bound_to(settings, bind, encoding):
    bind(json.dumps({"url": URL + "/", "key": "sk-secret"}), encoding)
    assert key_for(policy(), settings) == "sk-secret"
    with pytest.raises(BadInput, match="is bound to"):
        key_for(policy("http://127.0.0.1:8001/v1"), settings)


def test_a_malformed_credential_is_named_without_its_key(settings, bind):
    bind('{"key": "sk-secret"')
    with pytest.raises(BadInput, match=r"lab\.json must hold") as error:
        key_for(policy(), settings)
    assert "sk-secret" not in str(error.value)


def test_a_missing_credential_says_where_it_should_be(settings):
    with pytest.raises(BadInput, match=r"credentials/lab\.json"):
        key_for(policy(), settings)
