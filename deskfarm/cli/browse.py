"""The commands that list runs and episodes."""

from argparse import Namespace

from deskfarm.analysis.estimates import Interval, score_range
from deskfarm.cli import report as reports
from deskfarm.cli.document import ranged
from deskfarm.cli.output import count, number, one_line, say, show_json, show_table
from deskfarm.client import connect
from deskfarm.core.records import Result
from deskfarm.core.slip_rate import slips_of
from deskfarm.protocol.runs import RunInfo


def runs(args: Namespace) -> int:
    with connect() as farm:
        infos = farm.runs()
    if args.json:
        for info in infos:
            counts = info.progress.model_dump(exclude={"episodes", "slots", "finished"})
            rest = info.model_dump(mode="json", exclude={"progress"})
            span = _success(info)
            counts["success_range"] = span and span.model_dump()
            show_json({**reports.describe(info), **counts, **rest})
    elif not infos:
        say("There are no runs yet. `deskfarm run` starts one.")
    else:
        rows = [
            [
                info.name,
                info.owner,
                f"{info.created.astimezone():%Y-%m-%d %H:%M}",
                reports.policy_name(info),
                reports.state_of(info),
                f"{progress.scored - progress.ungraded}/{progress.total}" + _left_out(info),
                "branches" if info.has_branches else ranged(_success(info), ".1%"),
                progress.failed,
            ]
            for info in infos
            for progress in [info.progress]
        ]
        show_table(
            ["Run", "Owner", "Created", "Policy", "State", ">Scored", ">Success", ">Failed"], rows
        )
    return 0


def _left_out(info: RunInfo) -> str:
    return f" ({count(len(info.left_out), 'task')} left out)" if info.left_out else ""


def _success(info: RunInfo) -> Interval | None:
    """The counts hold branches with the whole episodes, and only a report tells them apart."""
    progress = info.progress
    if info.has_branches or progress.ungraded == progress.total:
        return None
    return score_range(progress.succeeded, progress.scored - progress.ungraded, progress.total)


def episodes(args: Namespace) -> int:
    with connect() as farm:
        run = farm.run(args.run)
        results = sorted(run.results(wait=False), key=lambda r: (r.task_id, r.sample))
        if args.json:
            for result in results:
                fields = run.with_steps(result).model_dump(mode="json")
                show_json(fields | {"succeeded": result.succeeded})
            return 0
    columns = [
        "Task",
        ">Sample",
        "Status",
        ">Score",
        "Success",
        ">Steps",
        ">Slips",
        ">Attempts",
        "Ending",
    ]
    rows = [
        [
            r.task_id,
            r.sample,
            "ungraded" if r.is_ungraded else r.status,
            number(r.score, ".2f"),
            "" if r.score is None else "yes" if r.succeeded else "no",
            r.step_count,
            slips_of(r),
            r.attempts,
            _ending(r),
        ]
        for r in results
    ]
    show_table(columns, rows)
    return 0


def _ending(result: Result) -> str:
    missed = [name for name, passed in result.checkpoints.items() if not passed]
    parts = [f"branch after step {result.branch.step}" if result.branch else None]
    parts += [result.error, result.stop_reason, result.stop_detail]
    parts.append(f"missed {', '.join(missed)}" if missed else None)
    return one_line("; ".join(filter(None, parts)), 110)
