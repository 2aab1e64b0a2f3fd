"""The commands that stop and delete runs and jobs, and that approve or reject held commands."""

from argparse import Namespace
from datetime import UTC, datetime

from deskfarm.cli.jobs.browse import find
from deskfarm.cli.output import count, say, show, show_json
from deskfarm.client import JobView, Run, connect


def cancel(args: Namespace) -> int:
    with connect() as farm:
        jobs, runs = find(farm, args.names)
        for job in jobs:
            before, after = job.info().state, job.cancel().state
            show(f"{job.name} is not running." if before == after else f"Cancelled {job.name}.")
        for run in runs:
            was_finished = run.info().progress.finished
            progress = run.cancel()
            if was_finished:
                show(f"{run.name} is not running.")
            else:
                stopped = count(progress.cancelled, "episode")
                show(f"Cancelled {stopped} of {run.name}, and kept {progress.scored:,} scored.")
    return 0


def delete(args: Namespace) -> int:
    with connect() as farm:
        jobs, runs = find(farm, args.names)
        targets: list[JobView | Run] = [*jobs, *runs]
        for each in targets:
            freed = each.delete().freed
            if freed is None:
                users = "no other farm or older worker uses the store"
                show(f"Deleted {each.name}. Its screenshots go once {users}.")
            else:
                show(f"Deleted {each.name}, with the steps of {count(freed, 'episode')}.")
    return 0


def approvals(args: Namespace) -> int:
    with connect() as farm:
        requests = farm.asks(farm.run(args.run).name if args.run else None)
    for request in requests:
        if args.json:
            show_json(request.model_dump(mode="json"))
            continue
        left = max(0, (request.expires - datetime.now(UTC)).total_seconds())
        place = f"{request.run}, {request.episode}, step {request.step}"
        reason, _, more = request.reason.partition("\n")
        show(f"{request.id}  {place}  ({left:.0f} s left)  {reason}", "bold")
        for line in more.splitlines():
            show(f"  {line}")
        # The command is shown whole, since nobody should approve an excerpt.
        for line in request.action.command.splitlines():
            show(f"    {line}")
    if not requests and not args.json:
        say("No command is waiting.")
    return 0


def decide(args: Namespace) -> int:
    with connect() as farm:
        decision = farm.decide(args.id, approve=args.approve, note=args.note)
    show(f"{args.id} was {decision.verdict} by {decision.by}.")
    return 0
