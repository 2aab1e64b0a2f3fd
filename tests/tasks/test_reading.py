import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.errors import BadInput
from deskfarm.tasks.reading import as_unix_text, read_json, read_yaml

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\r\0")).map("# {}\n".format),
    st.sampled_from(ENCODINGS),
    st.sampled_from(["\n", "\r\n"]),
)
def test_text_comes_out_as_unix_utf8_however_it_was_saved(text, encoding, newline):
    assert as_unix_text(text.replace("\n", newline).encode(encoding)) == text.encode()


@given(st.binary().filter(lambda data: not {0, 13} & {*data}).map(b"#".__add__))
def test_bytes_in_another_encoding_are_kept(data):
    assert as_unix_text(data) == data


def test_binary_data_that_looks_like_utf16_is_no_error():
    assert as_unix_text(b"\xff\xfea\0\0") == "a\ufffd".encode()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("read", [read_json, read_yaml])
def test_json_and_yaml_load_however_they_were_saved(tmp_path, read, encoding):
    (tmp_path / "a").write_bytes('{\r\n"id": "café"}\r\n'.encode(encoding))
    assert read(tmp_path / "a") == {"id": "café"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{\r\n "id": "a"\r\n "x": 1}', "not valid JSON at line 3, column 2"),
        (b"", "not valid JSON at line 1, column 1"),
        (b"[" * 100_000, "not valid JSON"),
        ('{\n"id": "café"}'.encode("cp1252"), "line 2 is not UTF-8"),
        ('{\n"id": 1}'.encode("utf-16")[:-1], "line 2 is not UTF-16"),
    ],
    ids=["comma", "empty", "deep", "cp1252", "cut"],
)
def test_unreadable_json_is_located(tmp_path, data, message):
    (tmp_path / "task.json").write_bytes(data)
    with pytest.raises(BadInput, match=f"task.json: {message}"):
        read_json(tmp_path / "task.json")
