import pytest

from deskfarm.core.errors import Outage
from deskfarm.tasks.formats.osworld.drive_files import DriveFiles
from deskfarm.tasks.setup import drive, steps
from deskfarm.tasks.setup.accounts import GoogleAccount
from tests.support.google import ACCOUNT, serving_google


@pytest.fixture
def google(monkeypatch):
    with serving_google(monkeypatch) as server:
        yield server


def perform(*operations, **account):
    step = steps.Drive(operation=[o for o, _ in operations], args=[a for _, a in operations])
    with drive.opened(GoogleAccount(**ACCOUNT | account)) as files:
        files.perform(step, str.encode)


def test_deleting_takes_every_match_even_one_that_went_with_its_folder(google):
    google.add("old", google.add("old"), b"x")
    google.add("old", data=b"y")
    google.add("kept", data=b"z")
    perform(("delete", {"query": "title = 'old'"}))
    assert [item["title"] for item in google.items.values()] == ["kept"]
    perform(("delete", {"trash": True}))
    assert (google.paths(), len(google.items)) == ([], 1)


def test_folders_are_made_once_and_a_file_is_put_in_them(google):
    upload = {"url": "é\r\n--", "path": ["it's", "b", "c.pdf"]}
    perform(("mkdirs", {"path": "it's"}), ("mkdirs", {"path": ["it's"]}), ("upload", upload))
    assert google.paths() == ["it's", "it's/b", "it's/b/c.pdf"]
    assert list(google.contents.values()) == ["é\r\n--".encode()]


@pytest.mark.parametrize(
    ("getter", "found"),
    [
        ({"path": ["a", "b"], "dest": "x"}, [b"inner"]),
        ({"query": ["title = 'b' or title = 'c'"], "dest": "x"}, [b"outer"]),
        ({"path_list": [["b"], ["c", "b"], ["doc"]], "dest": [*"xyz"]}, [b"outer", None, None]),
        ({"query_list": [["title = 'a'", "trashed = true"]], "dest": ["x"]}, [b"thrown away"]),
    ],
)
def test_each_form_of_the_getter_finds_its_files_level_by_level(google, getter, found):
    folder = google.add("a")
    google.add("b", folder, b"thrown away", trashed=True)
    google.add("b", folder, b"inner")
    google.add("b", data=b"outer")
    google.add("doc", mimeType="application/vnd.google-apps.document")
    with drive.opened(GoogleAccount(**ACCOUNT)) as files:
        assert list(map(files.read, DriveFiles.of(getter).wanted().values())) == found


def test_a_refused_account_is_a_failure_and_a_busy_google_an_outage(google):
    with pytest.raises(drive.DriveFailed, match="invalid_grant"):
        perform(refresh_token="expired")
    for google.status in (429, 503):
        with pytest.raises(Outage):
            perform()
