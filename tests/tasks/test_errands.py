import io
import tarfile

import pytest

from deskfarm.core import limits
from deskfarm.core.errors import BadInput
from deskfarm.tasks import errand
from deskfarm.tasks.errands import BadOutputs, unpack_outputs


def archive(*names, kind=tarfile.REGTYPE):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name in names:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "../elsewhere"
            tar.addfile(member)
    return packed.getvalue()


@pytest.mark.parametrize("path", ["", ".", "/", "../a", "a/../b", "a/", "~/a", "a\nb"])
def test_a_path_that_is_not_plain_is_refused(path):
    with pytest.raises(BadInput, match="must be a plain path"):
        errand("a", "Do it.", inputs={path: b""})
    with pytest.raises(BadInput, match="must be a plain path"):
        errand("a", "Do it.", outputs=[path])


def test_too_many_inputs_are_refused():
    with pytest.raises(BadInput, match="over the limit of 1,000 files"):
        errand("a", "Do it.", inputs={str(n): b"" for n in range(limits.BUNDLE_FILES + 1)})


def test_the_order_of_inputs_does_not_change_the_task():
    one, other = ({"a": b"1", "b": b"2"}, {"b": b"2", "a": b"1"})
    tasks = [errand("a", "Do it.", inputs=inputs).task.to_bytes() for inputs in (one, other)]
    assert tasks[0] == tasks[1]


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (archive("out/a", kind=tarfile.SYMTYPE), "'out/a' is a link to '../elsewhere'"),
        (archive("out/a", kind=tarfile.LNKTYPE), "is a link"),
        (archive("out/a", kind=tarfile.FIFOTYPE), "is not a plain file"),
        (archive("out/../a"), "is not a plain path in out"),
        (archive("outside/a"), "is not a plain path in out"),
        (archive("out/\udcff"), "is not a plain path in out"),
        (archive(*(f"out/{n}" for n in range(limits.BUNDLE_FILES + 1))), "over the limit"),
        (b"", "could not be read"),
    ],
    ids=["link", "hard link", "pipe", "dots", "sibling", "not UTF-8", "many", "no archive"],
)
def test_outputs_that_are_not_plain_files_in_their_folder_are_refused(packed, cause):
    with pytest.raises(BadOutputs, match=cause):
        unpack_outputs(packed, ["out"])
