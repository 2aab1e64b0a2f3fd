"""Deleting the scripts that set-up ran, which often hold the answer, before the agent starts."""

import json
import posixpath
import time
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from deskfarm.core.errors import SetupFailed, Unscorable
from deskfarm.tasks import needs, online
from deskfarm.tasks.base import Bench
from deskfarm.tasks.commands import HOME, Call, calls_of, name_of
from deskfarm.tasks.setup.leftovers import inside, scripts
from deskfarm.tasks.setup.leftovers.scripts import Script, Survey, Wanted, strings_in, strings_of

__all__ = ["Leftovers", "strings_in", "strings_of"]

_SOURCE = Path(inside.__file__).read_text()
_SLACK_SECONDS = 10
"""For the survey to start on a busy desktop."""
_WAIT_SECONDS = 15
"""For a launched shell to come to its script."""
_EDITORS = ("code", "gedit", "mousepad", "xdg-open", "vim", "nano", "notepad", "texstudio")


class Leftovers:
    """Made before set-up begins, and told of what it does."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._began = time.monotonic()
        self._calls: list[Call] = []
        self._delivered: dict[str, bytes] = {}
        declared = (need for need in bench.task.needs if need.startswith(needs.FILE))
        self._shown = {_path(need.removeprefix(needs.FILE)) for need in declared}

    def ran(self, command: str | Sequence[str]) -> None:
        for call in calls_of(command):
            self._calls.append(call)
            if call.program in _EDITORS:
                self._shown |= {scripts.shortened(call.path(word)) for word in call.words[1:]}

    def delivered(self, path: str, data: bytes) -> None:
        self._delivered[_path(path)] = data

    def opened(self, path: str) -> None:
        self._shown.add(_path(path))

    def remove(self, grader: Iterable[str], instructions: Sequence[str] = ()) -> list[str]:
        """Returns lines for the log. What the grader's strings or an instruction name will stay."""
        if not scripts.may_run_a_file(self._calls):
            return []
        bench, deadline = self._bench, time.monotonic() + _WAIT_SECONDS
        instruction = "\n".join([bench.task.instruction, *instructions])
        solving = (each.bash or each.gui or "" for s in bench.task.solutions.values() for each in s)
        wanted = Wanted(self._shown - {HOME, "/tmp"}, instruction, [*grader, *solving])
        while True:
            survey, read = self._survey(), cache(bench.desktop.download)
            run = scripts.scripts_run(self._calls, survey, self._delivered, read)
            spent = [
                each for each in run if not wanted.has(each.path, is_imported=each.is_imported)
            ]
            awaited = [each for each in spent if scripts.is_awaited(each, run, survey)]
            if not awaited or time.monotonic() > deadline:
                break
            bench.cancel_token.sleep(0.2)
        self._require_sites(run, survey)
        spent = [each for each in spent if each not in awaited]

        def traces() -> set[str]:
            found = {path for each in spent for path in scripts.traces(each, survey, read)}
            kept = {each.path for each in run if each not in spent}
            return {path for path in found - kept if not wanted.has(path)}

        used = scripts.used_by_others(traces(), survey, read)
        spent = [each for each in spent if each.path not in used]
        paths = sorted(traces())
        if paths:
            self._ask("remove", paths=paths, names=[name_of(each.path) for each in spent])
        return [f"removed {path}, as set-up ran it" for path in paths]

    def _require_sites(self, run: Sequence[Script], survey: Survey) -> None:
        """What a script opens cannot be told from the task's steps."""
        if needs.has_network(self._bench.spec.desktop, self._bench.settings) or not run:
            return
        calls = [call for script in run for call in script.calls]
        # Chrome joins its arguments into one.
        calls += [Call(words) for each in survey.processes if (words := " ".join(each).split())]
        for site in (site for call in calls for site in online.sites_of(call)):
            raise Unscorable(f"its set-up script opens {site:.200}, so {needs.NO_NETWORK}")

    def _survey(self) -> Survey:
        seconds = time.monotonic() - self._began + _SLACK_SECONDS
        folders = sorted({posixpath.dirname(path) for path in self._delivered} - {"/"})
        return Survey.model_validate_json(self._ask("survey", seconds=seconds, folders=folders))

    def _ask(self, operation: str, **fields: Any) -> str:
        command = ["python3", "-I", "-S", "-c", _SOURCE, operation, json.dumps(fields)]
        done = self._bench.desktop.execute(command)
        if done.exit_code != 0:
            raise SetupFailed(f"could not remove set-up's scripts: {done.stderr[-1000:]}")
        return done.output


def _path(text: str) -> str:
    return scripts.shortened(Call([text]).path(text))
