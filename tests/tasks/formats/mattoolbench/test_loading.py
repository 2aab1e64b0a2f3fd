"""MatToolBench's tasks before any desktop starts."""

import pytest

from deskfarm import tasks
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.tasks.formats.mattoolbench import ocr
from tests.support.bundles import load, step, write_osworld_task
from tests.support.science import (
    file_exists,
    sub_checks,
    write_checkouts,
    write_mattoolbench_task,
)

ON_WINDOWS = {"type": "file_exists", "file_path": "C:\\Users\\Docker\\a.raw"}


def loaded(tmp_path, **fields):
    [one] = load(write_mattoolbench_task(tmp_path / "a.json", **fields))
    return one.task


def test_it_is_told_from_osworld_by_its_id_or_its_func_conj(tmp_path):
    single = {"func": "exact_match", "result": ON_WINDOWS}
    assert loaded(tmp_path, evaluator=single).format == "mattoolbench"
    assert loaded(tmp_path, id="mine").format == "mattoolbench"
    assert load(write_osworld_task(tmp_path / "b.json", single))[0].task.format == "osworld"


def test_its_needs_domain_and_checkpoints_are_read_from_its_file(tmp_path):
    getters = [ON_WINDOWS, {"type": "check_zoom"}, {"type": "validate_file_with_model"}]
    task = loaded(
        tmp_path,
        evaluator=sub_checks(*getters),
        config=[step("maximize_window", window_name="VESTA") | {"note": "Why."}],
        related_apps=["MaterialProject", "Python", "Vesta"],
        trajectory="trajectories\\materialproject\\",
    )
    assert task.needs == ["judge", "materialproject", "network", "ocr", "vesta", "windows"]
    assert task.domain == "mp"
    assert task.checkpoints == ["1-file_exists", "2-check_zoom", "3-validate_file_with_model"]
    assert loaded(tmp_path).needs == ["jade"]


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"instruction": " "}, "instruction: it is empty"),
        ({"config": [{"type": "sleep"}]}, r'config\[0\] has no "parameters"'),
        ({"config": [step("download", files=[{"url": "a"}])]}, r'config\[0\].*"path"'),
        ({"evaluator": sub_checks(ON_WINDOWS) | {"func": ["a", "b"]}}, "must be a list of 2"),
        ({"evaluator": sub_checks(ON_WINDOWS) | {"expected": None}}, '"expected" is missing'),
        ({"evaluator": sub_checks(None)}, 'each "result" needs a "type"'),
    ],
)
def test_a_wrong_file_is_named_with_its_key(tmp_path, fields, complaint):
    with pytest.raises(BadInput, match=rf"a\.json: .*{complaint}"):
        loaded(tmp_path, **fields)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"evaluator": sub_checks(file_exists("a")) | {"func": ["alike"]}}, 'no metric "alike"'),
        ({"evaluator": sub_checks(file_exists("a"), {"type": "peaks"})}, 'no getter "peaks"'),
        ({"config": [step("shake")]}, 'no step "shake"'),
        (
            {"evaluator": sub_checks(file_exists("a"), {"type": "check_text_keyword"})},
            "EasyOCR is not installed: run `deskfarm setup mattoolbench`, "
            "or build a cluster with --mattoolbench-graders",
        ),
        (
            {"evaluator": sub_checks(file_exists("a"), {"type": "origin_aesthetic_score"})},
            "set judge.url",
        ),
        ({"evaluator": sub_checks(ON_WINDOWS)}, "written for Windows"),
    ],
)
@pytest.mark.desktop
def test_what_a_task_would_lack_is_named_before_the_run(tmp_path, monkeypatch, fields, complaint):
    monkeypatch.setattr(ocr, "is_installed", lambda environment: False)
    settings = Settings(checkouts=write_checkouts(tmp_path / "checkouts"))
    with pytest.raises(BadInput, match=f"task a-wos: .*{complaint}"):
        tasks.check([loaded(tmp_path, **fields)], RunSpec(), settings)


def test_a_missing_checkout_is_named_before_the_run(tmp_path, settings):
    with pytest.raises(BadInput, match="deskfarm import mattoolbench --checkout DIR"):
        tasks.check([loaded(tmp_path)], RunSpec(), settings)
