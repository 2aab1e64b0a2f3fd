"""What one attempt is to do, and the parts of the farm that it works with."""

from dataclasses import dataclass
from functools import cached_property

from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, RunSpec
from deskfarm.core.task import Task
from deskfarm.ledger.leases import Lease
from deskfarm.ledger.live import LiveLedger
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.attempt_blobs import AttemptBlobs
from deskfarm.store.weights import Catalog
from deskfarm.workers.episode.recorder import Recorder
from deskfarm.workers.pool import WarmPool


@dataclass(frozen=True)
class AttemptContext:
    task: Task
    spec: RunSpec
    lease: Lease
    pool: WarmPool
    blobs: AttemptBlobs
    catalog: Catalog
    live: LiveLedger
    settings: Settings
    cancel_token: CancelToken
    recorder: Recorder

    @cached_property
    def agent_spec(self) -> AgentSpec:
        """The run's, with the task's own limit on steps where that is lower."""
        spec, limit = self.spec.agent, self.task.max_steps
        is_lower = spec.task_steps and limit is not None and limit < spec.max_steps
        return spec.model_copy(update={"max_steps": limit}) if is_lower else spec
