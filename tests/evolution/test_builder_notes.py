import json

from hypothesis import given
from hypothesis import strategies as st

from deskfarm.evolution.builder_notes import NOTES_PER_CHILD, extend, merge


def notes(notebook):
    return [tuple(json.loads(line).values()) for line in notebook.splitlines()]


def test_a_child_keeps_what_it_inherits_and_signs_what_it_adds():
    inherited = extend(b"", b'{"note": "old"}\n{"note": "deleted"}', "v1")
    returned = b'{"variant": "v1", "note": "old"}\n{"variant": "v0", "note": "new"}\n'
    assert notes(extend(inherited, returned, "v2")) == [
        ("v1", "old"),
        ("v1", "deleted"),
        ("v2", "new"),
    ]


def test_a_line_in_another_form_is_kept_as_text():
    returned = b'\xef\xbb\xbfplain words\r\n\r\n{"seen": 1}\n[1]\n\xff\n'
    texts = [text for _, text in notes(extend(b"", returned, "v1"))]
    assert texts == ["plain words", '{"seen": 1}', "[1]", "\ufffd"]


def test_a_crossover_has_a_common_ancestor_s_notes_once():
    common = extend(b"", b"common", "v1")
    merged = merge([extend(common, b"left", "v2"), extend(common, b"right", "v3")])
    assert notes(merged) == [("v1", "common"), ("v2", "left"), ("v3", "right")]


def test_one_child_adds_only_so_many_notes():
    returned = b"\n".join(b"%d" % n for n in range(2 * NOTES_PER_CHILD))
    assert len(notes(extend(b"", returned, "v1"))) == NOTES_PER_CHILD


@given(st.binary() | st.text().map(lambda text: json.dumps({"note": text}).encode()))
def test_a_notebook_that_comes_back_untouched_is_unchanged(written):
    notebook = extend(b"", written, "v1")
    assert extend(notebook, notebook, "v2") == notebook
