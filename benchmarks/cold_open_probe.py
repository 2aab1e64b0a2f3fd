"""The part of `cold_open` that runs against each version's code."""

import json
import sys
import time
from pathlib import Path

import httpx

from benchmarks import large_run
from deskfarm import Farm
from tests.support.farm import TOKENS, running_farm

SAMPLES = 100


def main() -> None:
    home, what = Path(sys.argv[1]), sys.argv[2]
    if what == "fill":
        large_run.fill(home / "store", int(sys.argv[3]), SAMPLES)
        print("null")
        return
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
    with (
        running_farm(home) as farm,
        httpx.Client(base_url=farm.url, headers=headers, timeout=600, trust_env=False) as http,
    ):
        (client := farm.client()).user()  # The clock starts once the clients are made.
        started = time.perf_counter()
        scored, shown = open_run_page(http) if what == "viewer" else read_first_results(client)
        seconds = time.perf_counter() - started
    print(json.dumps({"seconds": seconds, "scored": scored, "shown": shown}))


def open_run_page(http: httpx.Client) -> tuple[int, int]:
    """The requests that the page awaits before it shows anything."""
    _, listing, figures = (
        http.get(f"/v1/{path.format(large_run.NAME)}").raise_for_status().json()
        for path in ("runs/{}", "browse/{}/episodes", "browse/{}/figures")
    )
    return figures["value"]["scored"], len(listing["rows"])


def read_first_results(client: Farm) -> tuple[int, int]:
    page = next(client.run(large_run.NAME).follow(wait=False))
    return page.progress.scored, len(page.results)


if __name__ == "__main__":
    main()
