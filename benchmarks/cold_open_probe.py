"""The part of `cold_open` that runs against each version's code."""

import json
import sys
import time
from pathlib import Path

import httpx

from benchmarks import large_run
from tests.support.farm import TOKENS, LoopbackFarm, running_farm

SAMPLES = 100


def main() -> None:
    home, what = Path(sys.argv[1]), sys.argv[2]
    if what == "fill":
        large_run.fill(home / "store", int(sys.argv[3]), SAMPLES)
        print("null")
        return
    with running_farm(home) as farm:
        started = time.perf_counter()
        scored, shown = {"viewer": open_run_page, "feed": read_first_results}[what](farm)
        seconds = time.perf_counter() - started
    print(json.dumps({"seconds": seconds, "scored": scored, "shown": shown}))


def open_run_page(farm: LoopbackFarm) -> tuple[int, int]:
    """The requests that the page awaits before it shows anything."""
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
    with httpx.Client(base_url=farm.url, headers=headers, timeout=600, trust_env=False) as http:
        _, listing, figures = (
            http.get(f"/v1/{path.format(large_run.NAME)}").raise_for_status().json()
            for path in ("runs/{}", "browse/{}/episodes", "browse/{}/figures")
        )
    return figures["value"]["scored"], len(listing["rows"])


def read_first_results(farm: LoopbackFarm) -> tuple[int, int]:
    page = next(farm.client().run(large_run.NAME).follow(wait=False))
    return page.progress.scored, len(page.results)


if __name__ == "__main__":
    main()
