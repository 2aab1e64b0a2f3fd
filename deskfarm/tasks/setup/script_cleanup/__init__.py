"""Deleting the scripts that set-up ran, which often hold the answer, before the agent starts.

`inside` scans the desktop and deletes files, and `scripts` decides which files to delete.
"""

import json
import posixpath
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from deskfarm.core.errors import SetupFailed, Unscorable
from deskfarm.tasks import needs
from deskfarm.tasks.base import Bench
from deskfarm.tasks.commands import HOME, Call, calls_of, name_of
from deskfarm.tasks.setup.script_cleanup import inside, scripts
from deskfarm.tasks.setup.script_cleanup.scripts import (
    DesktopScan,
    NeededFiles,
    Script,
    json_strings,
    string_literals,
)

__all__ = ["ScriptCleanup", "json_strings", "string_literals"]

_SOURCE = Path(inside.__file__).read_text()
_SLACK_SECONDS = 10
"""How long the scan may take to start on a busy desktop."""
_WAIT_SECONDS = 15
"""How long to wait for a launched shell to reach its script."""
_EDITORS = ("code", "gedit", "mousepad", "xdg-open", "vim", "nano", "notepad", "texstudio")


class ScriptCleanup:
    """Create it before set-up begins, tell it what set-up does, and then call `remove`."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._began = time.monotonic()
        self._calls: list[Call] = []
        self._delivered: dict[str, bytes] = {}
        declared = (need for need in bench.task.needs if need.startswith(needs.FILE))
        self._kept_paths = {_path(need.removeprefix(needs.FILE)) for need in declared}

    def ran(self, command: str | Sequence[str]) -> None:
        for call in calls_of(command):
            self._calls.append(call)
            if call.program in _EDITORS:
                self._kept_paths |= {scripts.shortened(call.path(word)) for word in call.words[1:]}

    def delivered(self, path: str, data: bytes) -> None:
        self._delivered[_path(path)] = data

    def opened(self, path: str) -> None:
        self._kept_paths.add(_path(path))

    def remove(self, grader: Iterable[str], instructions: Sequence[str] = ()) -> list[str]:
        """Delete the scripts that no grader string or instruction names. Returns log lines."""
        if not scripts.may_run_a_file(self._calls):
            return []
        bench, deadline = self._bench, time.monotonic() + _WAIT_SECONDS
        instruction = "\n".join([bench.task.instruction, *instructions])
        solution_code = (
            each.bash or each.gui or "" for s in bench.task.solutions.values() for each in s
        )
        needed = NeededFiles(
            self._kept_paths - {HOME, "/tmp"}, instruction, [*grader, *solution_code]
        )
        while True:
            scan, read = self._scan(), cache(bench.desktop.download)
            run = scripts.scripts_run(self._calls, scan, self._delivered, read)
            unneeded = [
                each for each in run if not needed.has(each.path, is_imported=each.is_imported)
            ]
            pending = [each for each in unneeded if scripts.is_pending(each, run, scan)]
            if not pending or time.monotonic() > deadline:
                break
            bench.cancel_token.sleep(0.2)
        self._require_sites(run, scan)
        unneeded = [each for each in unneeded if each not in pending]

        def removable() -> set[str]:
            found = {path for each in unneeded for path in scripts.copies_of(each, scan, read)}
            kept = {each.path for each in run if each not in unneeded}
            return {path for path in found - kept if not needed.has(path)}

        used = scripts.used_by_others(removable(), scan, read)
        unneeded = [each for each in unneeded if each.path not in used]
        paths = sorted(removable())
        if paths:
            self._run_inside("remove", paths=paths, names=[name_of(each.path) for each in unneeded])
        return [f"removed {path}, as set-up ran it" for path in paths]

    def _require_sites(self, run: Sequence[Script], scan: DesktopScan) -> None:
        """Raise `Unscorable` if a script opens a site without a network. No step shows that."""
        if needs.has_network(self._bench.spec.desktop, self._bench.settings) or not run:
            return
        calls = [call for script in run for call in script.calls]
        # Chrome joins its arguments into one.
        calls += [Call(words) for each in scan.processes if (words := " ".join(each).split())]
        for site in (site for call in calls for site in needs.sites_of(call)):
            raise Unscorable(f"its set-up script opens {site:.200}, so {needs.NO_NETWORK}")

    def _scan(self) -> DesktopScan:
        seconds = time.monotonic() - self._began + _SLACK_SECONDS
        folders = sorted({posixpath.dirname(path) for path in self._delivered} - {"/"})
        return DesktopScan.model_validate_json(
            self._run_inside("scan", seconds=seconds, folders=folders)
        )

    def _run_inside(self, operation: str, **fields: Any) -> str:
        command = ["python3", "-I", "-S", "-c", _SOURCE, operation, json.dumps(fields)]
        done = self._bench.desktop.execute(command)
        if done.exit_code != 0:
            raise SetupFailed(f"could not remove set-up's scripts: {done.stderr[-1000:]}")
        return done.output


def _path(text: str) -> str:
    return scripts.shortened(Call([text]).path(text))
