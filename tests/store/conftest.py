import secrets

import pytest

from deskfarm.core.settings import Settings
from deskfarm.store import open_store


@pytest.fixture(params=["folder", "minio"])
def store(request, tmp_path):
    if request.param == "folder":
        return open_store(Settings(home=tmp_path / "a home, é"))
    where = request.getfixturevalue("minio").settings(f"bucket/{secrets.token_hex(4)}/deep")
    return open_store(Settings(**where))
