import re

import httpx
import pytest

from tests.support.desktops import eventually
from tests.support.farm import TOKENS
from tests.support.viewer import StoredRun, shell_step


@pytest.fixture
def http(farm):
    headers = {"Authorization": f"Bearer {TOKENS['alice']}"}
    with httpx.Client(base_url=farm.url, headers=headers, timeout=60, trust_env=False) as client:
        yield client


def ids(http, **params):
    return [row["id"] for row in http.get("/v1/browse/r/episodes", params=params).json()["rows"]]


def test_pages_cover_a_run_longer_than_one_page_of_its_feed_exactly_once(farm, http):
    StoredRun(farm.store, "r", {"a": "os"}, samples=1100)
    paged = [id for offset in (0, 500, 1000, 1500) for id in ids(http, offset=offset, limit=500)]
    assert paged == [f"a.{sample}" for sample in range(1100)]
    assert http.get("/v1/browse/r/figures").json()["value"]["cancelled"] == 1100
    assert http.get("/v1/browse/r/episodes", params={"limit": 501}).status_code == 400


def test_what_a_resumed_run_reopens_leaves_the_list_and_the_figures(farm, http):
    run = StoredRun(farm.store, "r", {"a": "os", "b": "os"})
    run.end("a.0", 1)
    run.end("b.0", None, error="desktop: it vanished")
    assert ids(http) == ["a.0", "b.0"]
    assert http.get("/v1/browse/r/figures").json()["value"]["failed"] == 1
    record = run.archive.record("r")
    farm.services.ledger.start(record, record.groups, [run.archive.result("r", "a.0")])
    assert ids(http) == ["a.0"]
    eventually(lambda: http.get("/v1/browse/r/figures").json()["value"]["unfinished"] == 1)


def test_a_new_run_shows_nothing_of_a_deleted_one_of_its_name(farm, http):
    StoredRun(farm.store, "r", {"old": "os"}).end("old.0", 1)
    assert ids(http) == ["old.0"]
    assert http.get("/v1/browse/r/figures").json()["value"]["succeeded"] == 1
    http.delete("/v1/runs/r").raise_for_status()
    assert http.get("/v1/browse/r/episodes").status_code == 404
    StoredRun(farm.store, "r", {"new": "os"}).end("new.0", 0)
    assert ids(http) == ["new.0"]
    assert http.get("/v1/browse/r/figures").json()["value"]["succeeded"] == 0


def test_the_list_survives_a_wiped_ledger(farm, http):
    StoredRun(farm.store, "r", {"a": "os"}).end("a.0", 1)
    assert ids(http) == ["a.0"]
    farm.redis.client.flushall()
    assert ids(http) == ["a.0"]


def test_an_episode_is_sent_without_its_token_ids(farm, http):
    run = StoredRun(farm.store, "r", {"a": "os"})
    step = shell_step("Look.", "ls", calls=[run.call("Go.", run.screenshot("red"), "Looking.")])
    run.end("a.0", 1, run.attempt("a.0", [step]))
    (attempt,) = http.get("/v1/browse/r/episodes/a.0").json()["attempts"]
    (call,) = attempt["steps"][0]["calls"]
    assert call["text"] == "Looking." and "token_ids" not in call
    for wrong in ("a.1", "a", "a.00", ".hidden.0"):
        assert http.get(f"/v1/browse/r/episodes/{wrong}").status_code == 404


def test_only_the_static_files_are_served_without_a_token_and_under_a_strict_policy(farm, http):
    StoredRun(farm.store, "r", {"a": "os"})
    del http.headers["Authorization"]
    for path in ("episodes", "episodes/a.0", "episodes/a.0/neighbours", "figures", "comparison"):
        assert http.get(f"/v1/browse/r/{path}").status_code == 401
    page = http.get("/")
    for reply in (page, *map(http.get, re.findall(r'"(viewer/[^"]+)"', page.text))):
        policy = reply.raise_for_status().headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert http.get("/viewer/rows.py").status_code == 404
