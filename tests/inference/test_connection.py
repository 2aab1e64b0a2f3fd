import pytest

from deskfarm.core.errors import Outage, PolicyFailed
from tests.support.model import Fault, ScriptedModel
from tests.support.policies import HELLO, SleeplessToken, policy_for


@pytest.mark.parametrize(
    ("body", "length", "error"),
    [
        (b'{"choices": [', 99, Outage),
        (b'{"choices": [', None, Outage),
        (b"", None, Outage),
        (b"<html>", None, PolicyFailed),
        (b"{}", None, PolicyFailed),
    ],
)
def test_a_cut_reply_is_an_outage_and_a_whole_but_useless_one_is_not(blobs, body, length, error):
    with (
        ScriptedModel([Fault(200, body=body, headers={"Content-Length": length})]) as model,
        policy_for(model.spec(patience=0), blobs, cancel_token=SleeplessToken()) as policy,
        pytest.raises(error),
    ):
        policy.complete(HELLO)
