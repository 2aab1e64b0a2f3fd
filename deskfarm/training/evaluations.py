"""Evaluations during training. Each is a run pinned to one version, beside the rollouts."""

from collections.abc import Sequence

from deskfarm.analysis.summary import Summary, summary_of
from deskfarm.client import Job, Run, RunStopped
from deskfarm.core.model import Model, Record
from deskfarm.core.records import Result
from deskfarm.core.weights import Ref
from deskfarm.tasks import LoadedTask
from deskfarm.training.spec import TrainSpec

_FILE = "evaluations.json"
_CURVES = {
    "steps": "mean_steps",
    "slip_rate": "slip_rate",
    "cli_share": "cli_share",
    "error_rate": "cli_error_rate",
}


class Evaluation(Model):
    step: int
    version: int
    run: str
    summary: Summary | None = None
    """The summary is None until the run has ended."""


class _EvaluationsFile(Record):
    evaluations: list[Evaluation]


def best_of(evaluations: Sequence[Evaluation]) -> Evaluation | None:
    """The best evaluation, or the latest of equals. An unscored episode counts as 0, so that faults
    never help.
    """
    ranked = {
        (e.summary.success_rate_of_all, e.summary.partial_score_of_all, e.step): e
        for e in evaluations
        if e.summary and e.summary.scored
    }
    return ranked[max(ranked)] if ranked else None


def curve_points(summary: Summary) -> dict[str, float]:
    """The `eval_*` values. A score is the low end of its range, so that faults never raise it."""
    points = {curve: getattr(summary, field) for curve, field in _CURVES.items()}
    spans = {"success_rate": summary.success_range, "partial_score": summary.partial_range}
    for curve, span in spans.items():
        if span:
            points |= {curve: span.low, f"{curve}_high": span.high}
    return {f"eval_{curve}": value for curve, value in points.items() if value is not None}


class Evaluations:
    def __init__(self, spec: TrainSpec, tasks: Sequence[LoadedTask], job: Job, step: int) -> None:
        """Resumes the evaluations up to `step`. Later ones measured weights that have been lost."""
        self._spec = spec
        self._tasks = tasks
        self._job = job
        data = job.get(_FILE)
        stored = _EvaluationsFile.from_bytes(data, _FILE).evaluations if data else []
        self._by_step = {each.step: each for each in stored if each.step <= step}
        lost = {each.run for each in stored if each.step > step and not each.summary}
        for run in job.runs():
            if run.name in lost:
                run.cancel()
        self._runs = {
            each.step: self._submit(each.version) for each in self.all if not each.summary
        }
        self._store()

    @property
    def all(self) -> list[Evaluation]:
        return [self._by_step[step] for step in sorted(self._by_step)]

    def best_or_pending(self) -> list[Evaluation]:
        """The best evaluation and the unfinished ones, whose weights must therefore be kept."""
        best = best_of(self.all)
        return [each for each in self.all if each is best or not each.summary]

    def is_due(self, step: int) -> bool:
        is_time = step % self._spec.evaluation.every == 0 or step == self._spec.steps
        return bool(self._tasks) and is_time and step not in self._by_step

    def start(self, step: int, version: int) -> None:
        self._runs[step] = run = self._submit(version)
        self._by_step[step] = Evaluation(step=step, version=version, run=run.name)
        self._store()

    def collect(self, *, wait: bool = False) -> None:
        """Records each evaluation that has ended. With `wait`, first waits for all of them."""
        for step, run in list(self._runs.items()):
            if wait or run.info().progress.finished:
                self._record(self._by_step[step], self._summary(run))
                del self._runs[step]

    def _submit(self, version: int) -> Run:
        chosen, weights = self._spec.evaluation, str(Ref(self._job.name, version))
        spec = self._spec.run_spec(weights, chosen.tasks, temperature=chosen.temperature)
        spec = spec.model_copy(update={"samples": chosen.samples})
        return self._job.submit(f"v{version}", spec, tasks=self._tasks)

    def _summary(self, run: Run) -> Summary:
        """An episode that was cancelled with the job runs again, so its last result counts."""
        latest: dict[str, Result] = {}
        for page in run.follow():
            self._job.check()
            latest |= {result.id: result for result in page.results}
        if cause := page.progress.stopped:
            raise RunStopped(run.name, cause)
        return summary_of(latest.values())

    def _record(self, evaluation: Evaluation, summary: Summary) -> None:
        step = evaluation.step
        old = {name: curve[step] for name, curve in self._job.curves().items() if step in curve}
        self._job.record(step, old | curve_points(summary))
        self._job.say(
            f"Evaluation of step {step}: {summary.succeeded} of {summary.episodes} succeeded, and "
            f"{summary.episodes - summary.scored} have no score ({evaluation.run})."
        )
        self._by_step[step] = evaluation.model_copy(update={"summary": summary})
        self._store()

    def _store(self) -> None:
        self._job.put(_FILE, _EvaluationsFile(evaluations=self.all).to_bytes())
