from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.errors import Revoked
from deskfarm.desktops.pod import fleet
from deskfarm.desktops.pod.config import PodConfig


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.sampled_from("12")), max_size=8))
def test_a_lease_is_as_old_as_its_unbroken_run_of_one_version(rounds):
    seen = {}
    for now, versions in enumerate(rounds):
        seen = fleet.track_versions(seen, versions, now)
        assert seen.keys() == versions.keys()
        for name, (version, since) in seen.items():
            assert all(earlier.get(name) == version for earlier in rounds[since : now + 1])
            assert since == 0 or rounds[since - 1].get(name) != version


def test_a_burst_of_pods_is_spread_out_at_the_set_rate(monkeypatch):
    waits = []

    class Cancelled:
        def sleep(self, seconds):
            waits.append(seconds)
            raise Revoked

    monkeypatch.setattr(fleet.time, "monotonic", lambda: 100.0)
    pods = fleet.Fleet(None, PodConfig(namespace="n", images={}, creates_per_second=4))
    for _ in range(4):
        with suppress(Revoked):
            pods.create({}, Cancelled())
    assert waits == [0, 0.25, 0.5, 0.75]
