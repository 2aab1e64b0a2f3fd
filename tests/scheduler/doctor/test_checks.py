"""`deskfarm doctor` against a real scheduler, and how long `helm test` waits."""

import shutil

import pytest

from deskfarm.cli.helm_test import await_farm
from deskfarm.desktops.isolation.survey import Survey
from deskfarm.protocol.checks import Check
from deskfarm.scheduler.doctor.checks import check_isolation, in_the_chart


def test_the_doctor_checks_the_store_and_redis_behind_a_url(farm, command):
    def doctor(status):
        lines = command.objects("doctor", status=status, **farm.environment("alice"))
        return {line["subject"]: (line["ok"], line["required"]) for line in lines}

    well = dict.fromkeys(("scheduler", "uploads", "store", "Redis"), (True, True))
    assert doctor(0) == well | {"cluster": (False, False)}
    assert not list(farm.store.children("probes"))

    farm.redis.kill()
    shutil.rmtree(farm.settings.home / "store" / "probes", ignore_errors=True)
    (farm.settings.home / "store" / "probes").touch()
    found = doctor(1)
    assert found["Redis"] == found["store"] == (False, True)


@pytest.mark.parametrize(
    ("nodes", "state"),
    [
        ({"a": "isolated"}, "ok"),
        ({"a": "isolated", "b": "open"}, "failed"),
        ({"a": "isolated", "b": "pending"}, "pending"),
        ({}, "skipped"),
    ],
)
def test_isolation_passes_only_if_it_was_seen(nodes, state):
    assert check_isolation(Survey(listener="l", grace_seconds=30, nodes=nodes)).state == state
    assert check_isolation(None).state == "skipped"


def test_the_charts_redis_has_not_failed_while_its_pod_starts():
    silent = Check(part="Redis", state="failed", detail="check DESKFARM_REDIS_URL")
    assert in_the_chart(silent, {"Redis"}).state == "pending"
    assert "redis.urlSecret" in in_the_chart(silent, {"store"}).detail


@pytest.mark.parametrize(
    ("before", "seconds", "is_well", "waited"),
    [
        ("pending", 800, True, 800),
        ("failed", 10, True, 10),
        ("failed", 800, False, 20),
        ("pending", 9000, False, 902),
        ("skipped", 800, True, 0),
    ],
)
def test_helm_test_waits_for_what_is_on_its_way_alone(before, seconds, is_well, waited):
    slept = []

    def look():
        return [Check(part="store", state=before if sum(slept) < seconds else "ok", detail="")]

    assert await_farm(look, lambda: sum(slept), slept.append)[0] == is_well
    assert sum(slept) == waited
