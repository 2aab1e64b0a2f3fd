"""What one attempt is to do, and the parts of the farm that it works with."""

from dataclasses import dataclass
from functools import cached_property

from deskfarm.core.records import Group
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, RunSpec
from deskfarm.core.task import Task
from deskfarm.ledger.leases import Lease
from deskfarm.ledger.live import LiveLedger
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.archive import Archive
from deskfarm.store.attempt_blobs import AttemptBlobs
from deskfarm.store.weights import Catalog
from deskfarm.workers.episode.recorder import Recorder
from deskfarm.workers.pool import WarmPool


@dataclass(frozen=True)
class AttemptContext:
    task: Task
    spec: RunSpec
    group: Group
    lease: Lease
    faults: int
    """How many of the episode's earlier attempts met a fault."""
    pool: WarmPool
    blobs: AttemptBlobs
    archive: Archive
    catalog: Catalog
    live: LiveLedger
    settings: Settings
    cancel_token: CancelToken
    recorder: Recorder

    @cached_property
    def agent_spec(self) -> AgentSpec:
        return self.spec.agent.for_task(self.task)
