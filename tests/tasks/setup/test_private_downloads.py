"""Downloads on a shared farm. 127.0.0.1 is listed and stands for the web; 127.0.0.2 is private."""

import socket

import pytest

from deskfarm.core.settings import Settings
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks.setup.downloads import DownloadFailed, fetch

REFUSED = "is not at a public address: to allow it, .* to DESKFARM_ALLOWED_HOSTS"


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """A name's answers, of which the last is repeated. No other name is looked up, or proxied."""
    answers, look_up = {}, socket.getaddrinfo

    def getaddrinfo(host, port, *args, **kwargs):
        if host.endswith(".test"):
            if not (left := answers.get(host)):
                raise socket.gaierror
            host = left.pop(0) if left[1:] else left[0]
        return look_up(host, port, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return answers


@pytest.fixture
def private():
    with socket.create_server(("127.0.0.2", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture
def download(tmp_path):
    def download(url, *allowed):
        return fetch(
            url, Settings(cache=tmp_path, allowed_hosts=allowed), CancelToken()
        ).read_bytes()

    return download


@pytest.mark.parametrize(
    "host", ["127.0.0.2", "2130706434", "0x7f.2", "[::ffff:127.0.0.2]", "inner.test"]
)
def test_a_private_address_is_not_connected_to_even_by_a_redirect(
    download, site, private, names, host
):
    names["inner.test"] = ["127.0.0.2"]
    url = f"http://{host}:{private.getsockname()[1]}/"
    site.pages["/a"] = lambda request: request.reply(302, Location=url)
    for first in (url, f"{site.url}/a"):
        with pytest.raises(DownloadFailed, match=REFUSED):
            download(first, "127.0.0.1")
    assert site.requests == ["/a"]
    with pytest.raises(BlockingIOError):
        private.accept()


def test_a_name_that_changes_its_address_is_sent_nothing(download, private, names):
    names["turns.test"] = ["127.0.0.1", "127.0.0.2"]
    with pytest.raises(DownloadFailed, match=REFUSED):
        download(f"http://turns.test:{private.getsockname()[1]}/", "127.0.0.1")
    with private.accept()[0] as connection:
        assert connection.recv(1) == b""


@pytest.mark.parametrize("earlier", ["*", "127.0.0.1"])
def test_what_was_cached_under_a_longer_list_is_refused_too(download, site, earlier):
    site.pages["/a"] = b"private"
    assert download(f"{site.url}/a", earlier) == b"private"
    with pytest.raises(DownloadFailed, match=REFUSED):
        download(f"{site.url}/a")


@pytest.fixture
def proxy(site, names, monkeypatch):
    """On loopback and unlisted, as an operator's may be. 127.0.0.3 stands for the web here."""
    monkeypatch.setenv("HTTP_PROXY", site.url)
    monkeypatch.setenv("HTTPS_PROXY", site.url)
    names |= {"web.test": ["127.0.0.3"], "inner.test": ["127.0.0.2"]}
    return site


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("http://127.0.0.2/", REFUSED),
        ("https://127.0.0.2/", REFUSED),
        ("https://inner.test/", REFUSED),
        ("https://unknown.test/", "only the farm's proxy could look up: .*ALLOWED_HOSTS"),
        ("http://web.test/", "only https allows: .*ALLOWED_HOSTS"),
    ],
)
def test_a_proxy_is_not_asked_for_what_may_be_private(download, proxy, url, why):
    proxy.pages["http://127.0.0.3/"] = lambda request: redirect_and_stay(request, url)
    for first in (url, "http://127.0.0.3/"):
        with pytest.raises(DownloadFailed, match=why):
            download(first, "127.0.0.3")
    assert proxy.requests == ["http://127.0.0.3/"]


def redirect_and_stay(request, url):
    request.protocol_version, request.close_connection = "HTTP/1.1", False
    request.reply(302, Location=url)


def test_a_proxy_is_asked_for_listed_names_and_for_public_ones_over_https(download, proxy):
    proxy.pages["http://unknown.test/"] = b"proxied"
    for allowed in ("unknown.test", "*"):
        assert download("http://unknown.test/", allowed) == b"proxied"
    with pytest.raises(DownloadFailed, match="501"):  # This proxy has no CONNECT.
        download("https://web.test/", "127.0.0.3")


def test_the_proxy_itself_is_private(download, proxy):
    with pytest.raises(DownloadFailed, match=REFUSED):
        download(f"{proxy.url}/admin")
    assert proxy.requests == []
