"""The experiment's table and curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchmarks import rig
from deskfarm.analysis.comparison import ComparedRun, RunResults, compare
from deskfarm.client import Run
from deskfarm.core.jobs import Curves

_PANELS = {
    "success_rate": "Success",
    "steps": "Steps in an episode",
    "cli_share": "CLI share",
    "error_rate": "Commands that failed",
}


def against(start: Run, run: Run) -> Sequence[ComparedRun]:
    """Both runs' rows. The second has its gain over the first, paired by task."""
    pair = [RunResults.of(each.info(), each.groups(), each.results()) for each in (start, run)]
    return compare(pair).runs


def table(rows: Mapping[str, ComparedRun]) -> None:
    heading = ["Weights", "Success", "Gain [95%]", "Steps", "CLI share", "Command errors"]
    rig.table(heading, *([name, *_cells(row)] for name, row in rows.items()))


def plot(curves: Mapping[str, Sequence[Curves]], path: Path) -> None:
    """Draws each arm's curves in a colour of its own, with a line for each seed."""
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(2, 2).flat, _PANELS.items(), strict=True):
        axes.set(title=title, xlabel="Update")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        for colour, (arm, seeds) in enumerate(curves.items()):
            for number, seed in enumerate(seeds):
                # An arm that ran no command, or stalled at once, has no points here.
                points = dict(sorted(seed.get(name, {}).items()))
                style = {"color": f"C{colour}", "linestyle": "--" if number else "-"}
                label = None if number else arm
                axes.plot(list(points), list(points.values()), label=label, **style)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(curves))
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _cells(row: ComparedRun) -> list[str]:
    summary, gain = row.summary, ""
    if row.difference and (interval := row.difference.success_interval):
        mean, low, high = (100 * x for x in (row.difference.success, interval.low, interval.high))
        gain = f"{mean:+.1f} [{low:.1f}, {high:.1f}]"
    shares = (summary.cli_share, summary.cli_error_rate)
    return [
        f"{summary.success_rate_of_all:.1%}",
        gain,
        f"{summary.mean_steps:.2f}",
        *("" if share is None else f"{share:.1%}" for share in shares),
    ]
