"""Which tasks may be set up early, or once for many episodes."""

import pytest

from deskfarm import tasks
from deskfarm.core.spec import DesktopSpec, RunSpec
from deskfarm.tasks.registry import FORMATS
from tests.support.bundles import load, step, write_bundle, write_osworld_task

EVALUATOR = {"func": "infeasible"}


def bundle(folder, **fields):
    [loaded] = load(write_bundle(folder / "task", **fields))
    return loaded.task


def test_a_set_up_that_stays_in_its_desktop_starts_warm(tmp_path, settings):
    config = [step("open", path="prices.xlsx")]
    [osworld] = load(write_osworld_task(tmp_path / "os" / "a.json", EVALUATOR, config=config))
    for task in (bundle(tmp_path, config=config), osworld.task):
        assert tasks.can_start_warm(task, RunSpec(), settings)
        assert not tasks.can_start_warm(task, RunSpec(desktop=DesktopSpec(network=True)), settings)


@pytest.mark.parametrize(
    "fields",
    [
        {"needs": ["cold-start"]},
        {"app_type": "vlc"},
        {"instruction": "Open __CUA_GYM_MAIL_URL__."},
        {"config": [step("login", platform="googledrive")]},
    ],
    ids=str,
)
def test_one_that_ages_or_reaches_outside_does_not(tmp_path, settings, fields):
    assert not tasks.can_start_warm(bundle(tmp_path, **fields), RunSpec(), settings)


def test_other_formats_and_errands_are_set_up_on_demand(settings):
    errand = tasks.errand("errand", "Do it.").task
    others = [each.name for each in FORMATS if each.name not in ("cua-gym", "osworld")]
    for name in (errand.format, *others):
        task = errand.model_copy(update={"format": name})
        assert not tasks.can_start_warm(task, RunSpec(), settings)
