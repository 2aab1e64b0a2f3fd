"""Real git is the judge of what we write."""

import pytest

from deskfarm.evolution import git_history
from deskfarm.evolution.variant import Variant
from tests.support.evolution import git

SEED = {"helpers/a.py": b"A = 1\n", "setup.sh": b"true\n"}
LEFT = SEED | {"helpers/é b.py": b"B = 2\n", "logo.png": b"\0\1"}
BOTH = LEFT | {"helpers/a.py": b"A = 3"}


def write(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


@pytest.fixture
def commits(tmp_path):
    seed = git_history.make_commit(Variant.new(0, []), SEED, parents=[], parent_files={})
    child = Variant.new(1, ["v0"]).replace(summary="Add b.\0\x1b[2J")
    left = git_history.make_commit(child, LEFT, parents=[seed.id], parent_files=SEED)
    both = git_history.make_commit(
        Variant.new(2, ["v1", "v0"]), BOTH, parents=[left.id, seed.id], parent_files=LEFT
    )
    write(tmp_path / "variants.git", seed.files | left.files | both.files | git_history.head("v2"))
    return seed, left, both


def test_git_finds_the_repository_sound_and_a_crossover_with_two_parents(commits, tmp_path):
    seed, left, both = commits
    git(tmp_path / "variants.git", "fsck", "--strict")
    assert git(tmp_path / "variants.git", "log", "--format=%H %P|%s|%b").split("\n") == [
        f"{both.id} {left.id} {seed.id}|v2: crossover of v1 and v0|",
        f"{left.id} {seed.id}|v1: mutation of v0|Add b.[2J",
        "",
        f"{seed.id} |v0: seed|",
    ]


def test_a_clone_has_the_head_s_files_and_the_diff_leads_to_them(commits, tmp_path):
    git(tmp_path, "clone", "variants.git", "clone")
    assert {path: (tmp_path / "clone" / path).read_bytes() for path in BOTH} == BOTH
    (tmp_path / "diff.patch").write_bytes(commits[2].diff)
    git(tmp_path / "clone", "checkout", "v1")
    git(tmp_path / "clone", "apply", "../diff.patch")
    assert git(tmp_path / "clone", "diff", "origin/v2") == ""


def test_a_commit_holds_only_new_objects_and_ends_with_its_branch(commits):
    *objects, branch = commits[2].files
    assert (len(objects), branch) == (4, "refs/heads/v2")  # A file, two trees and the commit.


@pytest.mark.parametrize(
    "path",
    [
        ".git/hooks/post-checkout",
        "helpers/.GIT/config",
        ".g\u200cit/config",
        "GIT~1/config",
        ".git. /config",
        "a\\.git\\config",
        ".gitattributes",
        "helpers/.gitmodules",
        ".lfsconfig",
        "nested/HEAD",
    ],
)
def test_a_file_that_would_control_git_is_in_no_commit(path):
    seed = Variant.new(0, [])
    assert git_history.make_commit(
        seed, SEED | {path: b"x"}, parents=[], parent_files={}
    ) == git_history.make_commit(seed, SEED, parents=[], parent_files={})


def test_files_that_only_resemble_those_are_kept():
    files = dict.fromkeys([".gitignore", "helpers/git.py", "head.py", "head/a.py"], b"")
    assert git_history.without_git_files(files) == files
