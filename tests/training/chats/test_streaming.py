"""A data set is decoded a row at a time, and memory holds none of its content."""

import base64
import io
import json
import random
import tracemalloc
from unittest import mock

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.errors import BadInput
from deskfarm.training.chats import decoding, read_chats
from tests.support.learning import turn

IMAGE_BYTES = 40_000


def image(number):
    return random.Random(number).randbytes(IMAGE_BYTES)


def write(path, count):
    def row(number):
        url = f"data:image/png;base64,{base64.b64encode(image(number)).decode()}"
        shown = {"bytes": image(number)} if path.suffix == ".parquet" else url
        return {"messages": [turn("user", "?", 1), turn("assistant", str(number))], "image": shown}

    rows = list(map(row, range(count)))
    if path.suffix == ".parquet":  # There is one row group, whose pages have ten images.
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist(rows),
            path,
            write_batch_size=10,
            data_page_size=1,
            use_dictionary=False,
        )
    else:
        path.write_text(
            json.dumps(rows) if path.suffix == ".json" else "\n".join(map(json.dumps, rows))
        )
    return path


def peak_bytes(path, turns):
    """Python's peak and Arrow's, while the rows are checked and each example is read."""
    arrow, before, real = [0], pyarrow.total_allocated_bytes(), decoding._without_nulls

    def watched(value):
        arrow[0] = max(arrow[0], pyarrow.total_allocated_bytes() - before)
        return real(value)

    with mock.patch.object(decoding, "_without_nulls", watched):
        tracemalloc.start()
        try:
            chats = read_chats(path, turns).chats
            assert all(chat.images == [image(n)] for n, chat in enumerate(chats))
            return tracemalloc.get_traced_memory()[1] + arrow[0]
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize(
    ("suffix", "turns"), [("jsonl", "last"), ("json", "auto"), ("parquet", "all")]
)
def test_ten_times_the_rows_take_no_more_memory(tmp_path, suffix, turns):
    small, large = (peak_bytes(write(tmp_path / f"{n}.{suffix}", n), turns) for n in (30, 300))
    assert large < small + 10 * IMAGE_BYTES


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def items(text, block):
    with mock.patch.object(decoding, "_BLOCK", block):
        window = decoding._Window(io.StringIO(text))
        assert window.skip("[")
        return list(decoding._array_items(window, "a.json"))


@given(
    st.lists(VALUES.map(lambda value: {"a": value})), st.integers(1, 9), st.sampled_from([None, 1])
)
def test_an_array_is_the_same_wherever_its_blocks_end(rows, block, indent):
    assert json.dumps(items(json.dumps(rows, indent=indent), block)) == json.dumps(rows)


@pytest.mark.parametrize("block", [1, 7, 1000])
@pytest.mark.parametrize(
    "text",
    ['[{},\n {"a": 1,\n  "b" 2}]', "[{}, {} {}]", "[{},\n{}", '[{}, {"a": "cut', "[{}]\n\n [{}]"],
)
def test_a_mistake_in_an_array_is_placed_by_its_line_and_column(text, block):
    with pytest.raises(json.JSONDecodeError) as whole:
        json.loads(text)
    place = f"line {whole.value.lineno} column {whole.value.colno}$"
    with pytest.raises(BadInput, match=rf"a\.json is not valid JSON.*{place}"):
        items(text, block)


def test_a_mistake_is_reported_without_reading_what_follows():
    source = io.StringIO('{"a": oops}' + ", {}" * decoding._BLOCK)
    with pytest.raises(ValueError, match="Expecting value"):
        decoding._Window(source).value()
    assert source.tell() == decoding._BLOCK


LAYOUTS = {
    "lines": lambda rows: "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
    "array": lambda rows: json.dumps(rows, ensure_ascii=False, indent=2).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_rows_longer_than_a_block_are_read_however_they_were_saved(tmp_path, layout, encoding):
    rows = [{"text": "é\u2028😀" * decoding._BLOCK}, {"text": "last"}]
    (file := tmp_path / "a.json").write_bytes(f"\r\n{layout(rows)}\r\n".encode(encoding))
    assert [row for _, row in decoding.rows_in(file)] == rows


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_byte_of_another_encoding_is_placed_in_the_whole_file(tmp_path, layout):
    content = layout([{"text": "a" * decoding._BLOCK}, {"text": "café"}]).encode("cp1252")
    (file := tmp_path / "a.json").write_bytes(content)
    with pytest.raises(BadInput, match=f"position {content.index(0xE9)} is not utf-8"):
        list(decoding.rows_in(file))
