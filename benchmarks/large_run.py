"""A stored run of any size, with made-up results."""

import random
from datetime import UTC, datetime
from pathlib import Path

from deskfarm.core.calls import Usage
from deskfarm.core.records import Group, RunRecord
from deskfarm.core.spec import RunSpec
from deskfarm.store.archive import Archive
from deskfarm.store.filesystem import FolderStore

NAME = "large"


def fill(store: Path, episodes: int, samples: int) -> None:
    groups = [
        Group(
            key=f"task-{n}",
            task_id=f"task-{n}",
            task="0" * 64,
            domain=f"domain-{n % 10}",
            samples=samples,
        )
        for n in range(episodes // samples)
    ]
    spec, chance = RunSpec(name=NAME, samples=samples), random.Random(0)
    record = RunRecord(name=NAME, spec=spec, groups=groups, created=datetime.now(UTC))
    Archive(FolderStore(store)).create(record)
    (folder := store / "runs" / NAME / "results").mkdir()
    for group in groups:
        for episode in group.episode_ids():
            checkpoints = {name: chance.random() < 0.8 for name in ("opened", "edited", "saved")}
            steps = chance.randint(3, 50)
            result = group.result(
                episode,
                "scored",
                score=sum(checkpoints.values()) / 3,
                checkpoints=checkpoints,
                stop_reason=chance.choice(["done", "max_steps"]),
                step_count=steps,
                executed_steps=steps,
                cli_steps=2,
                purposes={"edit:cli": 1, "verify:cli": 1, "navigate:gui": steps - 2},
                usage=Usage(input_tokens=9000 * steps, output_tokens=80 * steps, cost=steps / 300),
                seconds=chance.uniform(10, 600),
            )
            # Past the store, whose fsync of each would take longer than all that is measured.
            (folder / f"{episode}.json").write_bytes(result.to_bytes())
