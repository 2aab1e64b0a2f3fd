import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.tasks.setup.accounts import read_accounts


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "accounts.yaml").write_text(text, encoding)
    return read_accounts(Settings(accounts=tmp_path / "accounts.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_password_stays_as_it_was_written(tmp_path, encoding):
    text = "proxies:\r\n- {host: p, port: 823, username: é, password: 0123}\r\n"
    [proxy] = read(tmp_path, text, encoding).proxies
    assert (proxy.port, proxy.username, proxy.password.get_secret_value()) == (823, "é", "0123")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("google:\n  password: 'hunter2\n", "is not YAML at line 3"),
        ("google: {password: hunter2}", "is wrong at google.email"),
        ("proxies: [http://me:hunter2@p]", "is wrong at proxies.0"),
        ("hunter2", "is wrong at its top"),
    ],
)
def test_a_mistake_is_placed_and_no_secret_is_quoted(tmp_path, text, problem):
    with pytest.raises(BadInput, match=f"DESKFARM_ACCOUNTS: .*accounts.yaml {problem}") as caught:
        read(tmp_path, text)
    assert "hunter2" not in str(caught.value) and caught.value.__cause__ is None
