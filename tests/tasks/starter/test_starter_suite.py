import pytest


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_every_shipped_solution_passes_and_doing_nothing_earns_nothing(command):
    checks = command.objects("tasks", "check", "starter")
    assert len(checks) >= 24
    for check in checks:
        scores = check["scores"]
        assert scores.pop("noop") == 0, check
        assert set(scores.values()) == {1}, check
    assert sum("gui" in check["scores"] for check in checks) >= 10
