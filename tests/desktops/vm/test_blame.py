import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.errors import DesktopBroken, DesktopLost
from deskfarm.desktops.vm.blame import Evidence, blame


@pytest.mark.parametrize(
    ("evidence", "kind", "words"),
    [
        (Evidence(), DesktopBroken, "no longer works"),
        (Evidence(runs=False, guest_stopped_it=True), DesktopBroken, "shut down"),
        (Evidence(runs=False), DesktopLost, "QEMU was killed"),
        (Evidence(runs=False, closed=True), DesktopLost, "closed"),
        (Evidence(uplink_ended=True), DesktopLost, "network"),
        (Evidence(guest_stopped_it=True, disk_error="No space left"), DesktopLost, "No space left"),
    ],
)
def test_what_happens_inside_is_the_agents_and_the_rest_is_the_farms(evidence, kind, words):
    fault = blame("the symptom", evidence, agent_has_acted=True)
    assert type(fault) is kind and words in str(fault) and "the symptom" in str(fault)


@given(st.builds(Evidence, *[st.booleans()] * 3, st.none() | st.just("error"), st.booleans()))
def test_an_agent_that_has_not_acted_is_never_blamed(evidence):
    assert type(blame("", evidence, agent_has_acted=False)) is DesktopLost
