"""Records in a run's provenance that its vLLM has a shorter context than the run counts on.

The same settings would otherwise score lower on a smaller GPU, and no report would say why.
"""

import time

from deskfarm.core.errors import NotFound
from deskfarm.core.pools import Pool
from deskfarm.core.provenance import Provenance
from deskfarm.core.records import RunRecord
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.inference import contexts, pools
from deskfarm.inference.credentials import key_for
from deskfarm.inference.pools import replicas
from deskfarm.runtime.egress import Egress
from deskfarm.scheduler.runs import Runs

SHORT = "The model's server has a shorter context than agent.context_tokens"
READ_SECONDS = 30
"""How long a pool's context counts as known. It changes only when replicas come or go."""


def at_submission(spec: RunSpec, settings: Settings) -> Provenance:
    policy, tokens = spec.policy, None
    if pools.is_pooled(policy):
        tokens = _of_pool(settings.pools[policy.model or ""])
    elif policy.kind == "vllm" and policy.url:
        tokens = contexts.read(policy.url, key_for(policy, settings), Egress.for_farm(settings))
    return _provenance(spec, tokens)


class ContextWatch:
    """For one pool, which may load, or change its GPUs, after a run was submitted."""

    def __init__(self, pool: Pool, runs: Runs) -> None:
        self._pool, self._runs = pool, runs
        self._tokens: int | None = None
        self._expiry = 0.0
        self._replicas: set[str] = set()
        self._recorded: set[str] = set()

    def update(self, live: set[str], runs: set[str]) -> None:
        """`live` are the replicas that answer, and `runs` the runs that use the pool."""
        self._recorded &= runs
        if not runs:
            return
        if live != self._replicas or time.monotonic() > self._expiry:
            tokens = max(contexts.read_all(sorted(live), self._pool.key).values(), default=None)
            self._recorded = self._recorded if tokens == self._tokens else set()
            self._tokens, self._replicas = tokens, live
            self._expiry = time.monotonic() + READ_SECONDS
        for run in runs - self._recorded if self._tokens else ():
            self._record(run)
            self._recorded.add(run)

    def _record(self, run: str) -> None:
        def merged(record: RunRecord) -> Provenance:
            return record.provenance | _provenance(record.spec, self._tokens)

        try:
            if merged(record := self._runs.archive.record(run)) != record.provenance:
                self._runs.rewrite(run, lambda newest: {"provenance": merged(newest)})
        except NotFound:
            return  # It was deleted just now.


def _of_pool(pool: Pool) -> int | None:
    """The longest, since an episode that fills its replica's context moves to a longer one."""
    return max(contexts.read_all(replicas.find(pool), pool.key).values(), default=None)


def _provenance(spec: RunSpec, tokens: int | None) -> Provenance:
    if tokens is None or tokens >= spec.agent.context_tokens:
        return Provenance()
    return Provenance(deviations=[f"{SHORT}: {tokens:,} tokens."])
