"""The task function turns a job's config into a `RunSpec`, or a mapping of its fields.

Hydra imports this file in every program that uses Hydra, so deskfarm is imported only to launch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, open_dict


@dataclass
class Options:
    _target_: str = f"{__name__}.FarmLauncher"
    detach: bool = False
    """Submit, and return at once."""
    json: bool = False
    dry_run: bool = False
    """Return each job's spec, and run nothing."""


ConfigStore.instance().store(group="hydra/launcher", name="deskfarm", node=Options)


class FarmLauncher(Launcher):
    def __init__(self, **options: bool) -> None:
        self._options = Options(**options)  # type: ignore[arg-type]

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self._loader = hydra_context.config_loader
        self._task_function = task_function
        self._config = config

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        """Each job returns its run's `Progress`."""
        from deskfarm.cli import run, sweep
        from deskfarm.core.spec import RunSpec

        configs = [self._config_of(overrides) for overrides in job_overrides]
        specs = [RunSpec.checked(self._task_function(config)) for config in configs]
        values: Sequence[Any] = specs
        if not self._options.dry_run:
            start = run.Launch(detach=self._options.detach, as_json=self._options.json)
            values = start(specs, sweep.labels(job_overrides))
        return [
            JobReturn(overrides, config, status=JobStatus.COMPLETED, _return_value=value)
            for overrides, config, value in zip(job_overrides, configs, values, strict=True)
        ]

    def _config_of(self, overrides: Sequence[str]) -> DictConfig:
        config = self._loader.load_sweep_config(self._config, list(overrides))
        with open_dict(config):
            del config["hydra"]
        return config
