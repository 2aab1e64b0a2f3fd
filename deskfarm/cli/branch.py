"""`deskfarm branch`: episodes that play on from a step of a recorded one."""

from argparse import Namespace

from deskfarm.cli.config import Composition, print_settings
from deskfarm.cli.output import say
from deskfarm.cli.progress import announce, cancelling_on_interrupt, watch
from deskfarm.cli.report import report
from deskfarm.client import Run, connect
from deskfarm.client.branching import spec_of_branch


def command(args: Namespace) -> int:
    changes = Composition(args.overrides, args.config_dir, args.config_name).changes()
    with connect(say=say) as farm:
        if args.cfg:
            spec = spec_of_branch(farm.run(args.run).info().spec, changes)
            print_settings(spec.model_dump(mode="json"))
            return 0
        runs: list[Run] = []
        with cancelling_on_interrupt(runs):
            runs.append(run := farm.branch(args.run, args.episode, args.step, changes))
            announce(runs)
            watch(runs)
        report(run, "json" if args.json else "table")
        progress = run.info().progress
        return 0 if progress.scored == progress.total else 1
