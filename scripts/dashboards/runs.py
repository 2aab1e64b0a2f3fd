"""How far is each run, how well is it doing, and when will it end?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .panels import Column, Panel, board, choice, graph, listing, rate, series


def _of(name: str, *matchers: str) -> str:
    return series(name, 'owner=~"$owner"', 'run=~"$run"', *matchers)


def _per_run(vector: str) -> str:
    """Every scheduler reports the same ledger."""
    return f"max by (run, owner) ({vector})"


def _count(states: str) -> str:
    episodes = _of("deskfarm_run_episodes", f'state=~"{states}"')
    return f"sum by (run, owner) (max by (run, owner, state) ({episodes}))"


_SUCCEEDED = _per_run(_of("deskfarm_run_succeeded"))
LEAST_SUCCESS = f"{_SUCCEEDED} / {_count('.+')}"
MOST_SUCCESS = f"1 - ({_count('scored')} - {_SUCCEEDED}) / {_count('.+')}"
PROGRESS = f"{_count('scored|failed|cancelled')} / {_count('.+')}"
COST = _per_run(_of("deskfarm_run_cost_dollars"))
RUN_SLIP_RATE = (
    f"{_per_run(_of('deskfarm_run_slips'))} / {_per_run(_of('deskfarm_run_scored_steps'))}"
)
SLIP_RATE = (
    f"{rate(series('deskfarm_slips_total'))} / {rate(series('deskfarm_scored_steps_total'))}"
)


def build() -> Dashboard:
    sections = {"Runs": [[_table()], *_graphs()], "Agents, over all runs": [_agents()]}
    owners = choice("owner", series("deskfarm_run_succeeded"))
    runs = choice("run", series("deskfarm_run_succeeded", 'owner=~"$owner"'))
    return board("runs", __doc__, sections, owners, runs)


def _table() -> Panel:
    scored = _of("deskfarm_run_episodes", 'state="scored"')
    pace = _per_run(f"deriv({scored}[15m])")
    return listing(
        "Runs",
        "The 50 that are under way or ran last. `deskfarm report RUN` has scores with intervals.",
        Column("Done", PROGRESS, "percentunit", bar=True),
        Column("Time left", f"{_count('pending|running')} / ({pace} > 0)", "s"),
        Column("Running", _count("running")),
        Column("Scored", _count("scored")),
        Column("Failed", _count("failed")),
        Column("Success, at least", LEAST_SUCCESS, "percentunit"),
        Column("Success, at most", MOST_SUCCESS, "percentunit"),
        Column("Slips", RUN_SLIP_RATE, "percentunit"),
        Column("Cost", COST, "currencyUSD"),
        Column("Held up", _per_run(_of("deskfarm_run_paused")), "bool_yes_no"),
        height=9,
    )


def _graphs() -> list[list[Panel]]:
    return [
        [
            graph("Done", "Episodes that have ended.", {"{{run}}": PROGRESS}, "percentunit"),
            graph(
                "Success",
                "With every episode that has no score as 0, and as 1. They meet when all have one.",
                {"{{run}}, at least": LEAST_SUCCESS, "{{run}}, at most": MOST_SUCCESS},
                "percentunit",
            ),
            graph(
                "Slip rate so far",
                "Of scored episodes' steps, those whose reply could not be run, as in a report.",
                {"{{run}}": RUN_SLIP_RATE},
                "percentunit",
            ),
        ],
        [
            graph(
                "Slots by owner",
                "Owners share a full farm equally.",
                {"{{owner}}": f"sum by (owner) ({_count('running')})"},
                stacked=True,
            ),
            graph("Cost so far", "At the run's policy.prices.", {"{{run}}": COST}, "currencyUSD"),
        ],
    ]


def _agents() -> list[Panel]:
    cli = rate(series("deskfarm_steps_total", 'interface="cli"'))
    return [
        graph(
            "Why agents stop",
            "Scored episodes a minute.",
            {"{{reason}}": f"60 * {rate(series('deskfarm_stops_total'), 'reason')}"},
            stacked=True,
        ),
        graph(
            "Slip rate",
            "Of the steps of episodes just scored, those whose reply could not be run. A jump "
            "often means that a model, its server or its prompt has changed.",
            {"slips": SLIP_RATE},
            "percentunit",
        ),
        graph(
            "CLI share",
            "Of the steps that ran a command, those that used the shell.",
            {"CLI": f"{cli} / {rate(series('deskfarm_steps_total'))}"},
            "percentunit",
        ),
        graph(
            "CLI error rate",
            "Of the steps that used the shell, those in which a command failed.",
            {"errors": f"{rate(series('deskfarm_cli_errors_total'))} / {cli}"},
            "percentunit",
        ),
    ]
