"""Errands: tasks that a program makes, to have an agent turn input files into output files.

The outputs are made in a desktop and so are untrusted: they are only read as data, within limits.
"""

import io
import posixpath
import re
import secrets
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from deskfarm.core import limits
from deskfarm.core.actions import Completed
from deskfarm.core.calls import Image
from deskfarm.core.errors import BadInput, GraderFailed, SetupFailed
from deskfarm.core.model import Model, digest_of
from deskfarm.core.task import Ending, Grade, SolutionStep, Task
from deskfarm.tasks.base import Bench, LoadedTask
from deskfarm.tasks.setup.runner import COMMAND_SECONDS, tail

FORMAT = "errand"

# `head` stops one byte past the limit, so that nothing larger is written or fetched.
_PACK = (
    "to=$1 size=$2; shift 2; tar --create --absolute-names --hard-dereference --sort=name "
    '--ignore-failed-read --exclude=__pycache__ --exclude=.git -- "$@" | head -c "$size" > "$to"'
)
_NOT_FOUND = re.compile(
    r"^bash: line \d+: (\S+): command not found$|^ModuleNotFoundError: No module named '(\w+)",
    re.MULTILINE,
)


class Plan(Model):
    """An errand's `Task.definition`. Its inputs are `Task.files`, by their paths in the desktop."""

    outputs: list[str]
    prepare: str | None
    verify: str | None


class BadOutputs(Exception):
    """The agent's outputs cannot be kept, which scores 0."""


def errand(
    id: str,
    instruction: str,
    *,
    inputs: Mapping[str, bytes | Image] = {},
    outputs: Sequence[str] = (),
    prepare: str | None = None,
    verify: str | None = None,
    solution: Sequence[SolutionStep] = (),
) -> LoadedTask:
    """A task that starts with `inputs` in the desktop, and keeps the files under `outputs`.

    Paths are absolute, or relative to the user's home. An `Image` is one that the farm holds
    already, and its trajectory must be kept until the errand has run. `prepare` and `verify` are
    bash, run before the agent starts and after it stops.
    The score is 1 if `verify` exits 0 and the outputs could be kept, and else the grade says why.
    `solution` is what `policy=reference` replays.
    """
    for path in (*inputs, *outputs):
        if not _is_plain(path):
            raise BadInput(f"errand {id}: {path!r} must be a plain path, without '..' or '~'")
    given = {path: data for path, data in inputs.items() if isinstance(data, bytes)}
    if len(inputs) > limits.BUNDLE_FILES or sum(map(len, given.values())) > limits.BUNDLE_BYTES:
        raise BadInput(
            f"errand {id}: its inputs are over the limit of {limits.BUNDLE_FILES:,} files or "
            f"{limits.BUNDLE_BYTES // limits.MIB} MiB"
        )
    files = {
        path: data.image if isinstance(data, Image) else digest_of(data)
        for path, data in sorted(inputs.items())
    }
    task = Task(
        id=id,
        format=FORMAT,
        instruction=instruction,
        definition=Plan(outputs=list(outputs), prepare=prepare, verify=verify).model_dump(),
        files=files,
        solutions={"hybrid": list(solution)} if solution else {},
    )
    return LoadedTask(task, Path(), {}, {files[path]: data for path, data in given.items()})


def set_up_of(task: Task) -> dict[str, object]:
    """As `Format.set_up_of`. The outputs count, because set-up makes their folders."""
    plan = Plan.model_validate(task.definition)
    return {"inputs": task.files, "outputs": plan.outputs, "prepare command": plan.prepare}


class ErrandHarness:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._plan = Plan.model_validate(bench.task.definition)

    def set_up(self) -> str:
        bench = self._bench
        for path, digest in bench.task.files.items():
            bench.cancel_token.check()
            try:
                bench.desktop.upload(path, bench.blobs.get(digest))
            except OSError as error:
                raise SetupFailed(str(error)) from error
        if self._plan.outputs:
            bench.desktop.execute(["mkdir", "-p", "--", *self._plan.outputs])
        done = self._bash(self._plan.prepare)
        if done.exit_code != 0:
            raise SetupFailed(f"prepare {_failure(done)}", log=tail(done.output))
        return tail(done.output)

    def grade(self, ending: Ending) -> Grade:
        done = self._bash(self._plan.verify)
        if done.exit_code != 0 and self._is_broken(done):
            raise GraderFailed(f"verify {_failure(done)}")
        try:
            files = self._collect() if self._plan.outputs else {}
        except BadOutputs as error:
            return Grade(score=0, output=str(error))
        outputs = {path: self._bench.blobs.put(data) for path, data in files.items()}
        if done.exit_code != 0:
            return Grade(score=0, output=f"verify {_failure(done)}", outputs=outputs)
        return Grade(score=1, output=done.output[: limits.OUTPUT_BYTES], outputs=outputs)

    def _is_broken(self, done: Completed) -> bool:
        """Whether `verify` itself is invalid, or names something that nobody was to supply."""
        if done.stderr.startswith("bash: -c: line "):
            return True
        names = ["".join(found) for found in _NOT_FOUND.findall(done.stderr)]
        verify, instruction = self._plan.verify or "", self._bench.task.instruction
        return any(name in verify and name not in instruction for name in names)

    def _bash(self, command: str | None) -> Completed:
        if command is None:
            return Completed(exit_code=0)
        return self._bench.desktop.execute(["bash", "-c", command], timeout=COMMAND_SECONDS)

    def _collect(self) -> dict[str, bytes]:
        desktop, folders = self._bench.desktop, self._plan.outputs
        archive, size = f"/tmp/outputs-{secrets.token_hex(8)}.tar", limits.ERRAND_OUTPUT_BYTES + 1
        command = ["sh", "-c", _PACK, "sh", archive, str(size), *folders]
        done = desktop.execute(command, timeout=COMMAND_SECONDS)
        if done.exit_code != 0:
            raise BadOutputs(f"packing the outputs {_failure(done)}")
        return unpack_outputs(desktop.download(archive) or b"", folders)


def unpack_outputs(archive: bytes, folders: Sequence[str]) -> dict[str, bytes]:
    """The plain files of a tar, all of which must lie in `folders`. Raises `BadOutputs`."""
    room = limits.ERRAND_OUTPUT_BYTES
    too_large = BadOutputs(
        f"the outputs are over the limit of {room // limits.MIB} MiB or "
        f"{limits.BUNDLE_FILES:,} files"
    )
    if len(archive) > room:
        raise too_large
    files: dict[str, bytes] = {}
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
            for member in (member for member in tar if not member.isdir()):
                _check(member, folders)
                room -= member.size  # A sparse file is larger than its archive.
                if room < 0 or len(files) == limits.BUNDLE_FILES:
                    raise too_large
                files[member.name] = (tar.extractfile(member) or io.BytesIO()).read()
    except (tarfile.TarError, ValueError) as error:
        raise BadOutputs(f"the outputs could not be read: {error}") from error
    return files


def _check(member: tarfile.TarInfo, folders: Sequence[str]) -> None:
    name = member.name
    if member.issym() or member.islnk():
        raise BadOutputs(f"{name!a} is a link to {member.linkname!a}: only plain files are kept")
    if not _is_plain(name) or not any(name.startswith(f"{folder}/") for folder in folders):
        raise BadOutputs(f"{name!a} is not a plain path in {' or '.join(folders)}")
    if not member.isfile():
        raise BadOutputs(f"{name!a} is not a plain file")


def _is_plain(path: str) -> bool:
    is_normal = path == posixpath.normpath(path) and ".." not in path.split("/")
    return is_normal and path.isprintable() and path not in (".", "/") and path[0] != "~"


def _failure(done: Completed) -> str:
    how = "ran out of time" if done.timed_out else f"ended with exit code {done.exit_code}"
    return f"{how}: {tail(done.stderr or done.output)}"
