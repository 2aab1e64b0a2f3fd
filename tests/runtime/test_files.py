import pytest

from deskfarm.runtime.files import atomic_remove, atomic_write


def test_a_file_is_replaced_only_when_the_block_ends(tmp_path):
    (target := tmp_path / "file").write_text("old")
    with atomic_write(target) as draft:
        draft.write_text("new")
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert list(tmp_path.iterdir()) == [target]


def test_a_block_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "folder") as draft:
        (draft / "inner").mkdir(parents=True)
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_folder_is_made_with_its_parents_and_removed_whole(tmp_path):
    with atomic_write(target := tmp_path / "above" / "folder") as draft:
        (draft / "inner").mkdir(parents=True)
    assert (target / "inner").is_dir()
    atomic_remove(target)
    assert list(target.parent.iterdir()) == []
