import shutil

import pytest

from deskfarm import tasks
from deskfarm.cli.config import Composition
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.store import open_store
from deskfarm.tasks.assets import pinned
from deskfarm.tasks.formats.osworld_v2 import OSWorldV2Format
from deskfarm.tasks.formats.osworld_v2.checkout import ASSETS
from tests.support.bundles import load
from tests.support.osworld_v2 import write_checkout, write_class


@pytest.fixture
def root(tmp_path):
    return write_checkout(tmp_path / "checkout", runnable=False)


def check(path, root):
    settings = Settings(checkouts={"osworld-v2": root} if root else {})
    return tasks.check([loaded.task for loaded in load(path)], RunSpec(), settings)


def test_a_missing_checkout_or_part_of_one_is_named(root, tmp_path):
    path = write_class(root, "001", "")
    with pytest.raises(BadInput, match="deskfarm import osworld-v2 --checkout DIR"):
        check(path, None)
    with pytest.raises(BadInput, match=r"no desktop_env/task_base\.py: is it a checkout of"):
        check(path, tmp_path)
    shutil.rmtree(root / ASSETS)
    with pytest.raises(BadInput, match=f"assets are not in .*{ASSETS}: .* --downloads DIR"):
        check(path, root)


def test_assets_that_were_never_imported_are_missed_by_the_scheduler(root):
    [loaded] = load(write_class(root, "001", ""))
    shutil.rmtree(root / ASSETS)
    settings = Settings(home=root.parent / "home", checkouts={"osworld-v2": root})
    spec = pinned(RunSpec(), [loaded.task], open_store(settings), settings, lambda _: None)
    with pytest.raises(BadInput, match="assets are not in"):
        tasks.check([loaded.task], spec, settings)


def test_only_the_checkouts_own_copy_of_a_task_may_run(root, tmp_path):
    mine = write_class(tmp_path / "mine", "001", "edited = True")
    with pytest.raises(BadInput, match=r"has no evaluation_examples/task_class/task_001\.py"):
        check(mine, root)
    write_class(root, "001", "")
    with pytest.raises(BadInput, match=r"task_001\.py differs from"):
        check(mine, root)


def test_a_submitted_task_cannot_name_a_file_outside_the_folder_of_classes(root):
    [loaded] = load(write_class(root, "001", ""))
    definition = loaded.task.definition | {"file": "../../task_loader.py"}
    forged = loaded.task.model_copy(update={"definition": definition})
    with pytest.raises(BadInput, match="file: String should match"):
        tasks.check([forged], RunSpec(), Settings(checkouts={"osworld-v2": root}))


def test_sites_that_the_farm_lacks_are_named(root):
    path = write_class(root, "001", "url = build_website_url('mail')")
    with pytest.raises(BadInput, match=r"task 001: .* DESKFARM_OSWORLD_V2_SITES"):
        check(path, root)


@pytest.mark.desktop
def test_tasks_that_will_fail_or_cannot_ask_are_named(root):
    (root / "desktop_env/evaluators/metrics.py").write_text("def known(): pass")
    above = "from desktop_env.evaluators import metrics"
    write_class(root, "001", "def evaluate(s, env): metrics.known(); metrics.typo()", above=above)
    write_class(root, "002", "", above="from desktop_env.controllers import gitlab")
    write_class(root, "003", "user_simulator = {'type': 'scripted'}")
    unknown, gitlab, image, user = check(root, root)
    assert unknown == "task 001: will fail, as the checkout has no metric or getter typo"
    assert gitlab.startswith("task 002: will fail, as it needs a GitLab token")
    assert user.startswith("task 003: will get no score, as the agent needs agent.ask_user=true")
    assert "the image base lacks" in image


def test_the_preset_gives_any_agent_500_steps_and_a_report_names_another_number(root):
    [loaded] = load(write_class(root, "001", ""))

    def steps_of(*overrides):
        spec = Composition(["tasks=osworld-v2", "agent=gui", *overrides]).spec()
        assert (spec.agent.mode, spec.agent.ask_user) == ("gui", True)
        said = OSWorldV2Format().provenance([loaded.task], spec, Settings()).deviations
        return spec.agent.max_steps, [deviation for deviation in said if "steps" in deviation]

    assert steps_of() == (500, [])
    assert steps_of("agent.max_steps=50") == (50, ["The agent has 50 steps, and not 500."])
