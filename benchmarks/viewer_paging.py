"""What it costs to open a large run in the viewer, and to page through all of it."""

import argparse
import resource
import statistics
import tempfile
import time
from pathlib import Path

import httpx
from playwright.sync_api import Browser, Response

from benchmarks import large_run, rig
from tests.support.farm import TOKENS, LoopbackFarm, running_farm
from tests.support.viewer import open_tab, running_chromium

SAMPLES = 100
PAGE_ROWS = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, nargs=2, default=[10_000, 100_000])
    sizes = parser.parse_args().episodes
    print(rig.machine())
    with running_chromium() as chromium:
        small, large = (measure(chromium, size) for size in sizes)
    print(f"{'episodes':34}{sizes[0]:>10,}{sizes[1]:>10,}{'ratio':>8}")
    for name in small:
        print(f"{name:34}{small[name]:10.1f}{large[name]:10.1f}{large[name] / small[name]:7.1f}x")


def measure(chromium: Browser, episodes: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home, running_farm(Path(home)) as farm:
        large_run.fill(farm.settings.home / "store", episodes, SAMPLES)
        headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
        with httpx.Client(base_url=farm.url, headers=headers, timeout=600, trust_env=False) as http:

            def timed(path: str, **params: str | int) -> tuple[float, httpx.Response]:
                started = time.perf_counter()
                reply = http.get(f"/v1/{path}", params=params).raise_for_status()
                return time.perf_counter() - started, reply

            listing = "browse/large/episodes"
            figures = {
                "writing the index, once (s)": timed("runs/large")[0],
                "first page, once (s)": timed(listing)[0],
                "charts, once (s)": timed("browse/large/figures")[0],
                "a new sort (ms)": 1000 * timed(listing, sort="-seconds")[0],
            }
            seen, times = set(), []
            for offset in range(0, episodes, PAGE_ROWS):
                seconds, reply = timed(listing, sort="-seconds", offset=offset, limit=PAGE_ROWS)
                seen.update(row["id"] for row in reply.json()["rows"])
                times.append(seconds)
            assert len(seen) == episodes
        return figures | {
            "a page, median of all (ms)": 1000 * statistics.median(times),
            "data sent to Chromium (kB)": browse(chromium, farm, episodes) / 1000,
            "peak memory of the scheduler (MB)": resource.getrusage(0).ru_maxrss / 1024,
        }


def browse(chromium: Browser, farm: LoopbackFarm, episodes: int) -> int:
    """The bytes that it takes to show the run's page, and then its last episodes."""
    replies: list[Response] = []
    with open_tab(chromium) as tab:
        tab.on("response", lambda reply: replies.append(reply))
        tab.goto(f"{farm.url}/#token={TOKENS['admin']}&to=/runs/large")
        tab.get_by_role("button", name="Last").click()
        tab.get_by_text(f"{episodes:,} of {episodes:,}").wait_for()
        return sum(int(r.headers["content-length"]) for r in replies if "/v1/" in r.url)


if __name__ == "__main__":
    main()
