"""Reading a grade from what `reward.py` printed."""

import math
import re

from deskfarm.core.actions import Completed
from deskfarm.core.errors import GraderFailed, GraderUnavailable
from deskfarm.core.names import suggest
from deskfarm.core.task import Grade
from deskfarm.tasks.formats.bundle.diagnosis import Diagnosis
from deskfarm.tasks.setup.runner import tail

_REWARD = re.compile(r"^[ \t]*REWARD:[ \t]*(\S*)", re.MULTILINE)
_CHECKPOINT = re.compile(r"^[ \t]*CHECKPOINT (.+?): (PASS|FAIL)\b", re.MULTILINE)


def read_grade(done: Completed, diagnosis: Diagnosis) -> Grade:
    output = "\n".join(filter(None, (done.output.strip(), done.stderr.strip())))

    def failure(what: str, kind: type[GraderFailed]) -> GraderFailed:
        return kind(f"reward.py {what}" + (f":\n{tail(output)}" if output else ""))

    try:
        score = _score(done, diagnosis)
        checkpoints = _checkpoints(done.output, diagnosis)
    except GraderFailed as error:
        problem, score = failure(str(error), type(error)), None
    if (
        score != 1
        and not done.timed_out
        and (missing := diagnosis.missing_dependency(output, score))
    ):
        raise failure(f"needs {missing}, which the desktop's image lacks", GraderUnavailable)
    if score != 1 and (file := diagnosis.trace.oversized_file):
        raise failure(f"reads {file}, which is too large to reach it in a pod", GraderUnavailable)
    if score is None:
        raise problem
    if score != 1 and (name := diagnosis.misspelling(output)):
        raise failure(f"uses the name {name}, which it never defines", GraderUnavailable)
    return Grade(score=score, checkpoints=checkpoints, output=output)


def _score(done: Completed, diagnosis: Diagnosis) -> float:
    if done.timed_out:
        raise GraderFailed("ran out of time")
    rewards = _REWARD.findall(done.output)
    # Many graders report a miss as test runners do, by exiting 1. That is no crash.
    missed = done.exit_code == 1 and bool(rewards) and "Traceback" not in done.stderr
    if done.exit_code != 0 and not missed:
        raise diagnosis.blame_crash()(f"crashed with exit code {done.exit_code}")
    if not rewards:
        raise diagnosis.blame_crash()("printed no REWARD line")
    try:
        score = float(rewards[-1])
    except ValueError:
        kind = GraderUnavailable if rewards[-1] == "True" else GraderFailed
        raise kind(f'gave the reward "{rewards[-1]}", which is no number') from None
    # A sum of weights may land a rounding error away from 1.
    if abs(score - 1) < 1e-9:
        score = 1
    if not 0 <= score <= 1:
        # A grader on another scale must not give 0 to the work that it likes best.
        kind = GraderUnavailable if 1 < score < math.inf else GraderFailed
        raise kind(f"gave the reward {rewards[-1]}, which is not between 0 and 1")
    if missed and score >= 1:
        raise GraderUnavailable("gave the full reward, but ended with exit code 1")
    return score


def _checkpoints(output: str, diagnosis: Diagnosis) -> dict[str, bool]:
    declared = diagnosis.task.checkpoints
    printed = {name: verdict == "PASS" for name, verdict in _CHECKPOINT.findall(output)}
    if declared and (unknown := [name for name in printed if name not in declared]):
        kind = GraderUnavailable if diagnosis.author_wrote(unknown[0]) else GraderFailed
        hint = suggest(unknown[0], declared)
        raise kind(f'has a checkpoint "{unknown[0]}" that task.json lacks{hint}')
    return dict.fromkeys(declared, False) | printed
