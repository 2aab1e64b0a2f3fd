import pytest

from deskfarm.core.errors import BadInput
from deskfarm.training.spool import Spool

SCREEN = bytes(range(256)) * 400


def with_room_for(screens):
    spool = Spool()
    [page] = spool._database.execute("PRAGMA page_size").fetchone()
    spool._database.execute(f"PRAGMA max_page_count = {screens * len(SCREEN) // page}")
    return spool


def test_items_come_back_whole_and_what_they_share_is_stored_once():
    spool, items = with_room_for(2), [{"step": n, "shown": [SCREEN, "é" * 999]} for n in range(50)]
    for item in items:
        spool.extend([item])
    assert (list(spool), spool[7]) == (items, items[7])


def test_a_full_disk_names_the_setting():
    with pytest.raises(BadInput, match=r"disk is full.*TMPDIR"):
        with_room_for(2).extend(SCREEN + bytes(n) for n in range(3))
