"""The summaries of `deskfarm sft` and `deskfarm train`."""

import shlex
from collections.abc import Iterator

from deskfarm.cli.document import Block, Table, render, with_interval
from deskfarm.cli.output import number
from deskfarm.cli.report import RANGES, gaps, scored_of
from deskfarm.training.sft import SftSummary
from deskfarm.training.train import TrainSummary


def show_sft(summary: SftSummary) -> None:
    losses = [
        [step, f"{loss:.4f}", "best" if step == summary.best_step else ""]
        for step, loss in summary.validation.items()
    ]
    render(
        [
            f"{summary.steps} steps on {summary.examples} examples took the loss from "
            f"{summary.first_loss:.4f} to {summary.last_loss:.4f}.",
            Table([">Step", ">Validation loss", ""], losses),
        ]
    )


def show_train(summary: TrainSummary) -> None:
    render(_train_blocks(summary))


def _train_blocks(summary: TrainSummary) -> Iterator[Block]:
    columns = [">Step", "Run", ">Scored", ">Success [95%]", ">Steps", ">CLI share", ">Errors", ""]
    rows = [
        [
            evaluation.step,
            evaluation.run,
            scored_of(found),
            with_interval(found.success_range, found.success_interval, ".1%"),
            number(found.mean_steps, ".1f"),
            number(found.cli_share, ".1%"),
            number(found.cli_error_rate, ".1%"),
            "best" if evaluation.step == summary.best_step else "",
        ]
        for evaluation in summary.evaluations
        if (found := evaluation.summary)
    ]
    yield Table(columns, rows)
    if any(gaps(each.summary) for each in summary.evaluations if each.summary):
        yield f"Some episodes have no score. {RANGES} The best step has the highest lower end."
    policy = f"policy=vllm policy.model={shlex.quote(summary.model)}"
    yield f"To run the weights after step {summary.steps}:"
    yield f"  deskfarm run {policy} policy.weights={summary.weights}"
