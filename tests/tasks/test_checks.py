import json

import pytest

from deskfarm import tasks
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from tests.support.bundles import download, load, step, write_bundle, write_osworld_task
from tests.support.google import ACCOUNT

OSWORLD = RunSpec(desktop={"image": "osworld"})
ONLINE = RunSpec(desktop={"image": "osworld", "network": True})
INFEASIBLE = {"func": "infeasible"}


def check(path, spec, settings):
    return tasks.check([loaded.task for loaded in load(path)], spec, settings)


def test_a_live_site_gets_no_score_unless_the_network_is_granted(tmp_path, settings):
    for name, url in {"live": "https://example.org", "local": "http://localhost:8000"}.items():
        write_bundle(tmp_path / name, config=[step("chrome_open_tabs", urls_to_open=[url])])
    [warning] = check(tmp_path, RunSpec(), settings)
    assert warning.startswith("task live: will get no score") and "desktop.network=true" in warning
    assert check(tmp_path, ONLINE, settings) == []


@pytest.mark.desktop
def test_osworld_tasks_name_the_image_the_graders_or_the_setting_that_they_lack(tmp_path, settings):
    path = write_osworld_task(tmp_path / "a.json", INFEASIBLE)
    assert check(path, OSWORLD, settings) == []
    with pytest.raises(BadInput, match=r"desktop\.image=osworld"):
        check(path, RunSpec(), settings)
    with pytest.raises(BadInput, match="deskfarm setup osworld"):
        check(path, OSWORLD, Settings(cache=tmp_path))
    with pytest.raises(BadInput, match=r"DESKFARM_CHECKOUTS: .* has no desktop_env"):
        check(path, OSWORLD, Settings(checkouts={"osworld": tmp_path}))
    with pytest.raises(BadInput, match="DESKFARM_DOWNLOADS"):
        check(path, OSWORLD, Settings(downloads=tmp_path / "absent"))


@pytest.mark.desktop
def test_an_unknown_metric_is_named_and_refused_if_no_other_task_is_left(tmp_path, settings):
    write_osworld_task(tmp_path / "a.json", {"func": "compare_absent", "result": {"type": "rule"}})
    named = "task a: will fail, as its grader calls compare_absent"
    with pytest.raises(BadInput, match=named):
        check(tmp_path, OSWORLD, settings)
    write_osworld_task(tmp_path / "b.json", INFEASIBLE)
    [warning] = check(tmp_path, OSWORLD, settings)
    assert warning.startswith(named)


@pytest.mark.desktop
def test_a_file_that_the_offline_folder_lacks_is_a_warning(tmp_path):
    config = [download("http://localhost/a.txt", "a.txt")]
    path = write_osworld_task(tmp_path / "a.json", INFEASIBLE, config=config)
    [warning] = check(path, OSWORLD, Settings(downloads=tmp_path))
    assert "DESKFARM_DOWNLOADS lacks a file" in warning
    (tmp_path / "a.txt").touch()
    assert check(path, OSWORLD, Settings(downloads=tmp_path)) == []


@pytest.mark.desktop
def test_an_account_and_a_proxy_are_asked_for_until_the_farm_has_them(tmp_path, settings):
    config = [step("login", platform="googledrive")]
    path = write_osworld_task(tmp_path / "a.json", INFEASIBLE, config=config, proxy=True)
    no_proxy, no_account = check(path, ONLINE, settings)
    assert "has no proxy" in no_proxy and "has no Google account" in no_account
    accounts = tmp_path / "accounts.yaml"
    accounts.write_text(json.dumps({"google": ACCOUNT, "proxies": [{"host": "p", "port": 1}]}))
    assert check(path, ONLINE, Settings(accounts=accounts)) == []
    accounts.write_text(json.dumps({"google": ACCOUNT, "direct": True}))
    assert check(path, ONLINE.model_copy(update={"samples": 2}), Settings(accounts=accounts)) == []


@pytest.mark.desktop
def test_the_doctor_finds_whether_the_graders_are_installed(tmp_path, settings):
    def finding(settings):
        return next(f for f in tasks.findings(settings) if f.subject == "OSWorld's graders")

    assert finding(settings).ok
    absent = finding(Settings(cache=tmp_path))
    assert (absent.ok, absent.required) == (False, False)


@pytest.mark.desktop
def test_windows_tasks_run_on_a_pool_of_windows_machines_and_nowhere_else(osworld_data, settings):
    windows = [loaded.task for loaded in load(osworld_data / "examples_windows")]
    assert len(windows) == 49
    for task in windows:
        with pytest.raises(BadInput, match="written for Windows"):
            tasks.check([task], OSWORLD, settings)
    pool = {"hosts": {"a": "127.0.0.1"}, "reset": ["true"], "platform": "windows"}
    attached = RunSpec(desktop={"backend": "attach", "image": "office"})
    settings = Settings(machines={"office": pool})
    [warning] = tasks.check(windows, attached, settings)
    assert "2 tasks" in warning and "no Google account" in warning
    with pytest.raises(BadInput, match="written for Linux"):
        check(osworld_data / "offline.json", attached, settings)


@pytest.mark.desktop
def test_the_four_tasks_that_the_packaged_graders_cannot_grade_are_named(osworld_data, settings):
    warnings = check(osworld_data / "test_all.json", OSWORLD, settings)
    named = [warning.split()[1][:8] for warning in warnings if "its grader calls" in warning]
    assert named == ["02ce9a50", "5ac2891a", "93eabf48", "e8172110"]
