"""The trajectories gathered so far, and an account of those that were left out."""

from collections import Counter, defaultdict

from deskfarm.core.model import Model
from deskfarm.core.records import Result
from deskfarm.core.spec import AgentSpec
from deskfarm.training.dataset.rows import as_seen_by
from deskfarm.training.dataset.teacher_notes import Notes
from deskfarm.training.dataset.trajectory import Kind, Trajectory


class LeftOut(Model):
    source: str
    kind: Kind | None
    """None if it was not read far enough to tell."""
    reason: str
    detail: str | None = None


class Collector:
    def __init__(self, student: AgentSpec, notes: Notes) -> None:
        self.kept = defaultdict[Kind, list[Trajectory]](list)
        self.foldable: list[Trajectory] = []
        """The GUI trajectories, each from its very first step."""
        self.left_out: list[LeftOut] = []
        self._student = student
        self._notes = notes
        self._seen = set[tuple[str, ...]]()

    def add(self, whole: Trajectory) -> None:
        """Take a success, if a student can learn from it."""
        source, kind = whole.source, whole.kind
        identity = (kind, whole.task.id, *(move.reply for move in whole.moves))
        if not whole.moves:
            return self.leave(source, kind, "it took no action")
        if identity in self._seen:
            return self.leave(source, kind, "it repeats another")
        if words := self._notes.leak(whole):
            return self.leave(source, kind, "it gives the teacher's notes away", words)
        if kind == "gui":
            self.foldable.append(whole)
        if not (shown := as_seen_by(self._student, whole)):
            return self.leave(source, kind, "it lacks screenshots")
        self._seen.add(identity)
        self.kept[kind].append(shown)
        return None

    def leave(self, source: str, kind: Kind | None, reason: str, detail: str | None = None) -> None:
        self.left_out.append(LeftOut(source=source, kind=kind, reason=reason, detail=detail))

    def leave_failure(self, run: str, result: Result, kind: Kind | None, subject: str) -> None:
        source = f"{run}/{result.id}"
        if result.score is None:
            self.leave(source, kind, f"{subject} was not scored", result.error)
        else:
            reason = f"{subject} did not succeed, and ended as {result.stop_reason}"
            self.leave(source, kind, reason, result.stop_detail)

    def why_none(self, kind: Kind) -> str:
        tried = [each for each in self.left_out if each.kind in (kind, None)]
        causes = []
        for reason, count in Counter(each.reason for each in tried).most_common(3):
            first = next(each for each in tried if each.reason == reason)
            detail = f": {first.detail:.300}" if first.detail else ""
            causes.append(f"{count:,} because {reason} (such as {first.source}{detail})")
        return f"left out were {', '.join(causes)}" if causes else "no source offered one"
