"""Is the farm healthy, is it full, and where does its time go?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from .panels import Column, Panel, board, graph, listing, number, quantile, rate, series, total

EPISODES = series("deskfarm_episodes_total")
CLAIMS = series("deskfarm_desktop_claims_total")
FREE = series("minio_cluster_capacity_usable_free_bytes")
SIZE = series("minio_cluster_capacity_usable_total_bytes")
SLOTS = f"max({series('deskfarm_slots')})"
PHASE_SUM = series("deskfarm_phase_seconds_sum")


def _ended(outcome: str) -> str:
    return series("deskfarm_episodes_total", f'outcome="{outcome}"')


def _queued(state: str) -> str:
    """Every scheduler reports the same ledger."""
    return "max(" + series("deskfarm_queue_episodes", f'state="{state}"') + ")"


def _desktops(state: str) -> str:
    return "sum(" + series("deskfarm_desktops", f'state="{state}"') + ")"


def build() -> Dashboard:
    sections = {
        "Now": [_now()],
        "Work": _work(),
        "Desktops and time": _time(),
        "Faults and storage": _faults(),
    }
    return board("farm", __doc__, sections)


def _now() -> list[Panel]:
    firing = series("ALERTS", 'alertstate="firing"')
    return [
        number(
            "Alerts",
            "Firing now. They are listed below.",
            f"count({firing}) or vector(0)",
            colours={0: "green", 1: "red"},
        ),
        number("Running", "Episodes that hold a slot.", _queued("running"), "locale"),
        number("Pending", "Episodes that wait for one.", _queued("pending"), "locale"),
        number(
            "Slots in use", "Of all live workers.", f"{_queued('running')} / {SLOTS}", "percentunit"
        ),
        number(
            "Failed",
            "Episodes that ended with no score, in the time shown. These are faults of the farm.",
            f"{total(_ended('failed'))} / {total(EPISODES)}",
            "percentunit",
            {0: "green", 0.02: "orange", 0.1: "red"},
        ),
        number(
            "Store used",
            "Of the chart's MinIO.",
            f"1 - min({FREE}) / min({SIZE})",
            "percentunit",
            {0: "green", 0.8: "orange", 0.95: "red"},
        ),
    ]


def _work() -> list[list[Panel]]:
    outcomes = {o: f"60 * {rate(_ended(o))}" for o in ("succeeded", "unsolved", "failed")}
    return [
        [
            graph(
                "Episodes a minute",
                "Unsolved ones were scored below 1. Failed ones have no score.",
                outcomes,
                stacked=True,
            ),
            graph(
                "Slots",
                "If more are wanted than there are, add workers, unless a pool is the limit.",
                {
                    "running": _queued("running"),
                    "slots": SLOTS,
                    "wanted": f"max({series('deskfarm_wanted_slots')})",
                },
            ),
            graph(
                "Queue",
                "Episodes of all runs that wait for a slot.",
                {"pending": _queued("pending")},
            ),
        ]
    ]


def _time() -> list[list[Panel]]:
    warm = series("deskfarm_desktop_claims_total", 'source!="cold"')
    return [
        [
            graph(
                "Desktops",
                "Busy ones serve an episode. Warm ones are started, or starting, ahead of need.",
                {state: _desktops(state) for state in ("busy", "warm")},
                stacked=True,
            ),
            graph(
                "Warm-pool hits",
                "Desktops that were ready early, or restored. If low, raise workers.warmDesktops.",
                {"hits": f"{rate(warm)} / {rate(CLAIMS)}"},
                "percentunit",
            ),
        ],
        [
            graph(
                "Where slots' time goes",
                "Each phase's share of the time of the attempts that ended.",
                {"{{phase}}": f"{rate(PHASE_SUM, 'phase')} / scalar({rate(PHASE_SUM)})"},
                "percentunit",
                stacked=True,
            ),
            graph(
                "Phases, 95th percentile",
                "An attempt's whole time in each phase.",
                {"{{phase}}": quantile(0.95, series("deskfarm_phase_seconds_bucket"), "phase")},
                "s",
            ),
        ],
    ]


def _faults() -> list[list[Panel]]:
    firing = series("ALERTS", 'alertstate="firing"')
    lost = f"60 * max(rate({series('deskfarm_lost_leases_total')}[$__rate_interval]))"
    nothing = 'absent(ALERTS{farm="$farm", alertstate="firing"})'
    return [
        [
            graph(
                "Retries a minute",
                "Attempts that went back to the queue. Evictions and outages cost them nothing.",
                {
                    "{{cause}}": f"60 * {rate(series('deskfarm_retries_total'), 'cause')}",
                    "worker lost": lost,
                },
                stacked=True,
            ),
            graph(
                "Store",
                "Of the chart's MinIO.",
                {"used": f"min({SIZE}) - min({FREE})", "size": f"min({SIZE})"},
                "bytes",
            ),
            listing(
                "Alerts",
                "Those that are firing.",
                Column(
                    "Firing",
                    f"count by (alertname) ({firing}) "
                    f'or label_replace(0 * sum({nothing}), "alertname", "none", "", "")',
                ),
            ),
        ]
    ]
