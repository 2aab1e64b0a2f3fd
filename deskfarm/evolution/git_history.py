"""Stores variants as the commits of a bare git repository.

The objects are made in memory. No git program runs, no configuration is read and nothing is checked
out, so no hook, attribute or filter that a Builder wrote can take effect.
"""

import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dulwich.index import commit_tree
from dulwich.object_store import MemoryObjectStore
from dulwich.objects import Blob, Commit, ObjectID
from dulwich.patch import write_tree_diff

from deskfarm.actions.reply_protocol import storable
from deskfarm.evolution.variant import Variant

Files = Mapping[str, bytes]

_AUTHOR = b"deskfarm <deskfarm@localhost>"
_FILE_MODE = 0o100644
# Windows also accepts short names, and ignores trailing dots and whatever follows a colon.
_GIT_CONTROL_FILE = re.compile(
    r"(\.git|\.gitattributes|\.gitmodules|\.lfsconfig|git\w{0,3}~\d|gi7\w{3}~\d)[. ]*(:.*)?"
)


@dataclass(frozen=True)
class NewCommit:
    """What one variant adds to the git repository."""

    id: str
    files: dict[str, bytes]
    """The new files, by path. The branch is last, so that it is written after its objects."""
    diff: bytes
    """The diff from the first parent."""


def without_git_files(files: Files) -> dict[str, bytes]:
    """Leave out the files that would control git for whoever clones the repository."""
    return {path: data for path, data in files.items() if not _controls_git(path)}


def make_commit(
    variant: Variant, files: Files, *, parents: Sequence[str], parent_files: Files
) -> NewCommit:
    """`parents` holds commit ids, and `parent_files` holds the first parent's files."""
    store = MemoryObjectStore()
    old_tree = _tree(store, parent_files) if parents else None
    inherited = set(store)
    commit = Commit()
    commit.tree = _tree(store, files)
    commit.parents = [ObjectID(parent.encode()) for parent in parents]
    commit.author = commit.committer = _AUTHOR
    # The step stands in for the time, so that the same lineage has the same ids.
    commit.author_time = commit.commit_time = variant.step
    commit.author_timezone = commit.commit_timezone = 0
    commit.message = _message(variant).encode()
    store.add_object(commit)
    diff = io.BytesIO()
    write_tree_diff(diff, store, old_tree, commit.tree)
    objects = {
        f"objects/{sha[:2].decode()}/{sha[2:].decode()}": store[sha].as_legacy_object()
        for sha in sorted(set(store) - inherited)
    }
    branch = {f"refs/heads/{variant.id}": commit.id + b"\n"}
    return NewCommit(commit.id.decode(), objects | branch, diff.getvalue())


def head(variant: str) -> dict[str, bytes]:
    """Return the file that makes a clone start on this variant."""
    return {"HEAD": f"ref: refs/heads/{variant}\n".encode()}


def _tree(store: MemoryObjectStore, files: Files) -> ObjectID:
    blobs = {path: Blob.from_string(data) for path, data in without_git_files(files).items()}
    for blob in blobs.values():
        store.add_object(blob)
    return commit_tree(store, [(path.encode(), b.id, _FILE_MODE) for path, b in blobs.items()])


def _message(variant: Variant) -> str:
    body = "".join(c for c in storable(variant.summary or "") if c.isprintable() or c == "\n")
    return f"{variant.id}: {variant.origin}\n\n{body}".strip() + "\n"


def _controls_git(path: str) -> bool:
    """A folder with a `HEAD` may pass for a repository, whose own config git would then obey."""
    # macOS ignores invisible format characters when it compares names.
    visible = "".join(c for c in path if unicodedata.category(c) != "Cf")
    parts = re.split(r"[/\\]", visible.casefold())
    return parts[-1] == "head" or any(map(_GIT_CONTROL_FILE.fullmatch, parts))
