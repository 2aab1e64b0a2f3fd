import os
import tempfile
from pathlib import Path, PurePosixPath
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from deskfarm.core.errors import BadInput, FarmFault
from deskfarm.store import chunking
from tests.support.trees import read_tree, write_tree

PATHS = st.sampled_from(["a", "b/c", "b/d é", "b/e/.f", "bb", "z"])


def packed(folder, chunk_bytes=4):
    chunks = {}
    with patch.object(chunking, "CHUNK_BYTES", chunk_bytes):
        return chunking.describe(folder, chunks.__setitem__), chunks


@settings(max_examples=40)
@given(st.dictionaries(PATHS, st.binary(max_size=20)), st.integers(1, 9))
def test_a_folder_comes_back_the_same_however_it_is_cut(files, chunk_bytes):
    with tempfile.TemporaryDirectory() as scratch:
        manifest, chunks = packed(write_tree(Path(scratch, "in"), files), chunk_bytes)
        chunking.unpack(manifest, chunks.__getitem__, Path(scratch, "out"))
        assert read_tree(Path(scratch, "out")) == files
        assert packed(Path(scratch, "out"), chunk_bytes)[0].digest == manifest.digest
        assert all(len(chunk) <= chunk_bytes for chunk in chunks.values())


def test_links_programs_and_empty_folders_survive(tmp_path):
    source = write_tree(tmp_path / "in", {"run": b"#!"})
    (source / "run").chmod(0o755)
    (source / "refs/tags").mkdir(parents=True)
    (source / "link").symlink_to(write_tree(tmp_path / "elsewhere", {"a": b"far"}))
    manifest, chunks = packed(source)
    chunking.unpack(manifest, chunks.__getitem__, out := tmp_path / "out")
    assert read_tree(out) == {"run": b"#!", "link/a": b"far"} and (out / "refs/tags").is_dir()
    assert os.access(out / "run", os.X_OK) and not os.access(out / "link/a", os.X_OK)


@pytest.mark.parametrize(
    ("part", "expected"), [("b", {"c": b"5678"}), ("b/c", {"c": b"5678"}), ("c", {})]
)
def test_a_part_needs_only_its_own_chunks(tmp_path, part, expected):
    manifest, chunks = packed(
        write_tree(tmp_path / "in", {"a": b"1234", "b/c": b"5678", "bb": b"9"})
    )
    own = {manifest.chunks[1]: chunks[manifest.chunks[1]]}
    found = chunking.unpack(manifest, own.__getitem__, tmp_path / "out", PurePosixPath(part))
    assert (found, read_tree(tmp_path / "out")) == (bool(expected), expected)


@given(st.integers(0, 8))
def test_the_head_of_a_file_needs_only_its_own_bytes(tmp_path_factory, size):
    folder = write_tree(tmp_path_factory.mktemp("in"), {"a": b"123456", "b": b"abcdefg", "c": b"!"})
    (manifest, chunks), asked = packed(folder), []

    def read_part(digest, start, length):
        asked.append(length)
        return chunks[digest][start : start + length]

    assert chunking.head(manifest, read_part, "b", size) == b"abcdefg"[:size]
    assert sum(asked) == min(size, 7) and all(asked)


def test_a_damaged_chunk_leaves_the_target_as_it_was_and_a_good_one_joins_it(tmp_path):
    manifest, chunks = packed(write_tree(tmp_path / "in", {"a": b"1234", "b/c": b"5678"}))
    out = write_tree(tmp_path / "out", mine := {"a": b"old", "b/mine": b"kept"})
    with pytest.raises(FarmFault, match="damaged"):
        chunking.unpack(manifest, (chunks | {manifest.chunks[1]: b"8765"}).__getitem__, out)
    assert read_tree(out) == mine
    chunking.unpack(manifest, chunks.__getitem__, out)
    assert read_tree(out) == {"a": b"1234", "b/c": b"5678", "b/mine": b"kept"}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.symlink_to("absent"), "odd is not a file"),
        (lambda path: path.symlink_to("."), "odd is a link to a folder that it lies in"),
        (os.mkfifo, "odd is not a file"),
        (lambda path: path.with_name("\udcff").touch(), "not valid UTF-8"),
    ],
)
def test_what_cannot_travel_is_named(tmp_path, spoil, message):
    spoil(tmp_path / "odd")
    with pytest.raises(BadInput, match=message):
        chunking.describe(tmp_path)


@pytest.mark.parametrize("later", [b"56", b"6"])
def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path, later):
    write_tree(tmp_path, {"a": b"1234", "b": b"5"})
    os.utime(tmp_path / "b", (0, 0))
    with patch.object(chunking, "CHUNK_BYTES", 4), pytest.raises(BadInput, match="b changed"):
        chunking.describe(tmp_path, lambda *_: (tmp_path / "b").write_bytes(later))


@pytest.mark.parametrize("path", ["../a", "/a", "a/../../b", ""])
def test_no_manifest_leads_outside_its_folder(path):
    with pytest.raises(ValidationError, match="stay inside"):
        chunking.Manifest(files=[{"path": path, "size": 0}], chunk_bytes=1, chunks=[])
