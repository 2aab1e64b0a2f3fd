"""Are the long jobs alive, and is training going the right way?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .panels import Column, Panel, board, choice, graph, listing, series


def _per_job(metric: str, *matchers: str, by: str = "name, kind, owner") -> str:
    """Every scheduler reports the same store."""
    chosen = series(f"deskfarm_job_{metric}", 'owner=~"$owner"', 'name=~"$name"', *matchers)
    return f"max by ({by}) ({chosen})"


def _curve(title: str, about: str, curve: str, unit: str = "short") -> Panel:
    query = _per_job("curve", f'curve="{curve}"')
    return graph(title, about, {"{{name}}": query}, unit, signed=unit == "short")


def _score(title: str, about: str, curve: str) -> Panel:
    ends = {"{{name}}, at least": curve, "{{name}}, at most": f"{curve}_high"}
    queries = {legend: _per_job("curve", f'curve="{end}"') for legend, end in ends.items()}
    return graph(title, f"{about} One with no score counts as 0, and as 1.", queries, "percentunit")


def build() -> Dashboard:
    every_curve = _per_job("curve", 'curve=~"$curve"', by="name, curve")
    chosen = graph(
        "Chosen curves",
        "Each curve's last value, over time. The viewer draws them by step.",
        {"{{name}}: {{curve}}": every_curve},
        signed=True,
    )
    sections = {"Jobs": [[_table()]], "Training": _training(), "Any curve": [[chosen]]}
    owners = choice("owner", series("deskfarm_job_running"))
    names = choice("name", series("deskfarm_job_running", 'owner=~"$owner"'))
    curves = choice("curve", series("deskfarm_job_curve", 'name=~"$name"'))
    return board("jobs", __doc__, sections, owners, names, curves)


def _table() -> Panel:
    return listing(
        "Jobs",
        "Those that ran in the last ten minutes. `deskfarm jobs` says why one ended.",
        Column("Running", _per_job("running"), "bool_yes_no"),
        Column("Step", _per_job("step")),
        Column("Starts", _per_job("starts")),
        height=6,
    )


def _training() -> list[list[Panel]]:
    share = "percentunit"
    return [
        [
            _curve("Reward", "The mean over the scored episodes since the last update.", "reward"),
            _score("Success", "Of those episodes.", "success_rate"),
            _score("Success, held out", "Of the last evaluation's episodes.", "eval_success_rate"),
        ],
        [
            _curve("Steps", "Of an episode, on average.", "steps"),
            _curve("CLI share", "Of the steps that ran a command.", "cli_share", share),
            _curve("CLI error rate", "Of the steps that used the shell.", "error_rate", share),
        ],
        [
            _curve("KL", "From the weights that the job started with.", "kl"),
            _curve("Loss", "Of the last update.", "loss"),
            _curve("Staleness", "The mean age of a batch's groups, in versions.", "staleness"),
        ],
    ]
