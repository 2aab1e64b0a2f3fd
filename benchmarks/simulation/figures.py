"""What a farm of one size cost, and the targets that two sizes must meet."""

from dataclasses import dataclass

MOST_GROWTH = 1.1
"""The larger farm's cost for each episode, over the smaller's."""


@dataclass(frozen=True)
class Cost:
    cores: float
    idle_bytes: int
    """Before the first run was submitted."""
    peak_bytes: int


@dataclass(frozen=True)
class Figures:
    episodes: int
    """How many were to run at once."""
    fewest_running: int
    mean_running: float
    results_per_second: float
    lost_leases: int
    heartbeats: float
    """The share of those that were due which the workers made."""
    scheduler: Cost
    redis: Cost

    @property
    def cores(self) -> float:
        return self.scheduler.cores + self.redis.cores

    @property
    def peak_bytes(self) -> int:
        return self.scheduler.peak_bytes + self.redis.peak_bytes

    @property
    def cpu_each(self) -> float:
        """Seconds for each result, so that a farm which falls behind looks no cheaper."""
        return self.cores / self.results_per_second

    @property
    def bytes_each(self) -> float:
        """Beyond an idle farm's, which would hide any growth by being spread more thinly."""
        idle = self.scheduler.idle_bytes + self.redis.idle_bytes
        return (self.peak_bytes - idle) / self.mean_running


def targets(small: Figures, large: Figures) -> dict[str, bool]:
    met = {}
    for farm in (small, large):
        size = f"{farm.episodes:,}"
        met[f"{size} running"] = farm.fewest_running >= farm.episodes
        met[f"{size} results a minute"] = 60 * farm.results_per_second >= farm.episodes
        met[f"95% of the heartbeats at {size}"] = farm.heartbeats >= 0.95
        met[f"no lost lease at {size}"] = not farm.lost_leases
    return met | {
        f"under one core at {small.episodes:,}": small.cores < 1,
        f"under 1 GB at {small.episodes:,}": small.peak_bytes < 1e9,
        f"{MOST_GROWTH}x the CPU each": large.cpu_each <= MOST_GROWTH * small.cpu_each,
        f"{MOST_GROWTH}x the memory each": large.bytes_each <= MOST_GROWTH * small.bytes_each,
    }
