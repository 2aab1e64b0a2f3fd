"""The experiment's stages. Each is a job or a run of the farm, so a second start resumes it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.learning import tasks
from deskfarm.client import Farm, Job, Run
from deskfarm.core.jobs import JobSpec
from deskfarm.training.dataset.job import dataset
from deskfarm.training.dataset.spec import DatasetSpec
from deskfarm.training.rollouts import Stalled
from deskfarm.training.sft import sft
from deskfarm.training.spec import SftSpec, TrainSpec
from deskfarm.training.train import train

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
START = "sft"
ARMS = {"both": {}, "no-bonus": {"cli_bonus": 0}, "no-penalty": {"error_penalty": 0}}

_PLAYING = {
    "agent": {"prompt": "{instruction}", "max_steps": 4, "max_images": 1, "max_turns": 0},
    "desktop": {"width": 640, "height": 480},
    "concurrency": 32,
}
_POLICY = {
    "kind": "vllm",
    "model": MODEL,
    "temperature": 0.7,
    "max_tokens": 110,
    "server_args": [
        *("--dtype=bfloat16", "--no-enable-lora"),
        *("--max-num-seqs=32", "--max-model-len=1024"),
    ],
}
_LEARNER = {
    "precision": "bf16",
    "micro_batch": 1536,
    "recompute": False,
    "processor": {"size": {"longest_edge": 512}, "do_image_splitting": False},
}


def _train_until_stalled(spec: TrainSpec, farm: Farm, job: Job) -> None:
    """An arm that has nothing left to learn from ends early, and is tested like any other."""
    try:
        train(spec, farm, job)
    except Stalled as stall:
        job.say(str(stall))


@dataclass(frozen=True)
class Experiment:
    farm: Farm
    folder: Path
    steps: int
    lr: float

    def fine_tune(self) -> None:
        kinds = Counter(program.kind for program in tasks.DEMONSTRATED)
        mix = {"gui": kinds.total(), "cli": kinds["plain"], "interleaved": kinds["locked"]}
        collecting = {"tasks": self._tasks("demonstrations"), "policy": {"kind": "reference"}}
        data = DatasetSpec.checked(
            _PLAYING | collecting | {"name": "data", "mix": mix, "fold": False, "concurrency": 6}
        )
        self._job("dataset", dataset, data)
        tuning = SftSpec(
            name=START,
            model=MODEL,
            data=self._output("data"),
            epochs=2,
            batch_size=4,
            learner=_LEARNER,
            optimizer={"lr": 1.5e-4},
            checkpoints={"every": 1000},
        )
        self._job("sft", sft, tuning)

    def reinforce(self, arm: str, seed: int) -> str:
        """Returns the name of the job."""
        name = f"{arm}-{self.steps}-{self.lr:g}-seed{seed}"
        # Shuffled, so small a batch would often favour one interface, and move all tasks its way.
        rollouts = {"groups": 4, "group_size": 6, "shuffle": False, "staleness": 0, "keep": 1}
        spec = TrainSpec(
            name=name,
            start=self._output(START),
            seed=seed,
            steps=self.steps,
            tasks=self._tasks("train", seed),
            policy=_POLICY,
            rollouts=rollouts | {"reward": ARMS[arm], "patience": 24},
            learner=_LEARNER,
            # With momentum or a constant rate, so few steps overshoot to a single interface.
            optimizer={"lr": self.lr, "betas": (0, 0.95), "schedule": "cosine"},
            kl=0,
            checkpoints={"every": 1000},
            **_PLAYING,
        )
        self._job("train", _train_until_stalled, spec)
        return name

    def evaluate(self, job: str, split: str) -> Run:
        """Plays a split with the weights that a job ended with."""
        name = f"{job}-{split}"
        if job == START:
            weights = self.farm.publish(job, self._output(job), base=MODEL, version=1)
        else:
            weights = max(self.farm.weights(job), key=lambda each: each.version)
        policy = _POLICY | {"weights": weights.ref}
        run = self.farm.submit(
            _PLAYING | {"name": name, "tasks": self._tasks(split), "policy": policy}
        )
        print(f"{name}: {sum(result.succeeded for result in run.results())} succeeded", flush=True)
        return run

    def _job(self, kind: str, program: Callable[[Any, Farm, Job], object], spec: JobSpec) -> None:
        if not any(job.name == spec.name and job.state == "done" for job in self.farm.jobs()):
            with self.farm.open_job(kind, spec) as job:
                program(spec, self.farm, job)
                job.remove("checkpoints")  # Each takes 2 GB, and no arm is taken further.

    def _output(self, job: str) -> Path:
        if not (path := self.folder / "outputs" / job).exists():
            self.farm.job(job).download(path)
        return path

    def _tasks(self, split: str, seed: int = 0) -> dict[str, Path]:
        return {"path": tasks.write(self.folder / "tasks", split, seed)}
