import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core import limits
from deskfarm.core.errors import Revoked
from deskfarm.core.settings import Settings
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks.setup import downloads
from deskfarm.tasks.setup.downloads import DownloadFailed, fetch, offline_names


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", cache=tmp_path / "cache", allowed_hosts=["127.0.0.1"])


def test_many_attempts_download_a_file_once(site, settings):
    site.pages["/a"] = lambda request: request.reply(302, Location="/b")
    site.pages["/b"] = b"x" * 1_000_000
    with ThreadPoolExecutor(8) as pool:
        paths = pool.map(lambda _: fetch(f"{site.url}/a", settings, CancelToken()), range(8))
        assert {path.read_bytes() for path in paths} == {site.pages["/b"]}
    assert site.requests == ["/a", "/b"]


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (None, "404 Not Found"),
        (lambda request: request.reply(200, b"half", **{"Content-Length": 8}), "complete message"),
        (b"x" * 101, "over the limit"),
        (lambda request: request.reply(302, Location=f"file://{__file__}"), "protocol"),
    ],
    ids=["absent", "cut short", "large", "redirect to a file"],
)
def test_a_failure_names_the_url_and_the_fix_and_is_not_cached(
    site, settings, monkeypatch, page, cause
):
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 100)
    url, site.pages["/t/a.csv"] = f"{site.url}/t/a.csv", page
    with pytest.raises(DownloadFailed, match=f"{url}: .*{cause}.*t/a.csv.*DESKFARM_DOWNLOADS"):
        fetch(url, settings, CancelToken())
    site.pages["/t/a.csv"] = b"whole"
    assert fetch(url, settings, CancelToken()).read_bytes() == b"whole"


def test_a_revoked_attempt_stops_downloading(site, settings):
    cancel_token = CancelToken()
    site.pages["/a"] = lambda request: (cancel_token.revoke(), request.reply(200, b"x"))
    with pytest.raises(Revoked):
        fetch(f"{site.url}/a", settings, cancel_token)
    assert downloads.find(f"{site.url}/a", settings) is None


HUB = "https://hub.test/datasets/lab/files/resolve/main"
ONE, TWO = "0326d92d-d218-48a8-9ca1-981cd6d064c7", "035f41ba-6653-43ab-aa63-c86d449d62e5"


def offline(tmp_path, *names):
    for name in names:
        (tmp_path / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "files" / name).write_text(name)
    return Settings(cache=tmp_path / "cache", downloads=tmp_path / "files")


@pytest.mark.parametrize(
    ("url", "name"),
    [
        (f"{HUB}/calc/{ONE}/a%20%C3%A9.csv?download=true", f"calc/{ONE}/a é.csv"),
        (f"{HUB}/calc/{ONE}/inner/a.csv", f"main/calc/{ONE}/inner/a.csv"),
        (f"{HUB}/task_007/a.csv", "task_007/a.csv"),
        ("https://a.test/calc/17/a.csv", "a.test/calc/17/a.csv"),
        ("https://a.test:8443/uc?id=7/8", "a.test:8443/uc?id=7%2F8"),
        ("http://localhost/calc/a.csv", "calc/a.csv"),
    ],
)
def test_offline_a_file_lies_under_its_url_or_its_tasks_folder(tmp_path, url, name):
    assert fetch(url, offline(tmp_path, name), CancelToken()).read_text() == name


@pytest.mark.parametrize(
    ("url", "another"),
    [
        (f"{HUB}/calc/{ONE}/a.csv", "a.csv"),
        (f"{HUB}/calc/{ONE}/a.csv", f"calc/{TWO}/a.csv"),
        (f"{HUB}/calc/{ONE}/inner/a.csv", "inner/a.csv"),
        (f"{HUB}/multi_app/{ONE}/a.csv", f"{ONE}/a.csv"),
        ("https://a.test/bob/main/a.csv", "main/a.csv"),
        ("https://a.test/a.csv", "a.csv"),
        ("https://a.test/uc?id=2", "a.test/uc"),
        ("https://a.test:8443/a.csv", "a.test/a.csv"),
        ("https://a.test/one/../two/a.csv", "a.test/one/two/a.csv"),
        ("http://localhost/two/a.csv", "a.csv"),
    ],
)
def test_offline_a_file_that_may_be_another_tasks_is_not_supplied(tmp_path, url, another):
    settings = offline(tmp_path, another)
    with pytest.raises(DownloadFailed, match="is not in DESKFARM_DOWNLOADS") as refusal:
        fetch(url, settings, CancelToken())
    advised = re.search(r"save it as .*/files/(.*), or unset", str(refusal.value))[1]
    assert fetch(url, offline(tmp_path, advised), CancelToken()).read_text() == advised


def test_offline_nothing_is_fetched(site, tmp_path):
    site.pages["/a"] = b"x"
    with pytest.raises(DownloadFailed, match="is not in DESKFARM_DOWNLOADS"):
        fetch(f"{site.url}/a", offline(tmp_path, "b"), CancelToken())
    assert site.requests == []


def test_the_cache_tells_apart_urls_that_end_alike(site, settings):
    site.pages |= {path: path.encode() for path in ("/1/a.csv", "/2/a.csv")}
    for path in ("/1/a.csv", "/2/a.csv"):
        assert fetch(site.url + path, settings, CancelToken()).read_text() == path


def test_no_two_of_osworlds_urls_share_a_name_and_each_copy_is_found(osworld_data, tmp_path):
    text = "".join(path.read_text() for path in osworld_data.glob("examples*/**/*.json"))
    urls = set(re.findall(r'https://[^"]*_file_cache/[^"]*', text))
    distinct = {unquote(url): url for url in urls}.values()
    claims = Counter(name for url in distinct for name in offline_names(url))
    assert max(claims.values()) == 1
    settings = Settings(cache=tmp_path, downloads=osworld_data / "files")
    copies = {path for path in settings.downloads.rglob("*") if path.is_file()}
    assert copies and copies <= {downloads.find(url, settings) for url in urls}


@given(
    st.lists(st.sampled_from(["/", "..", "%2e", "%2f", "%00", "a", "?", "\\", "["])).map("".join)
)
def test_no_url_names_a_file_outside_the_offline_folder(path):
    for name in offline_names(f"http://{path}"):
        assert not {"", ".."} & set(name.split("/"))
