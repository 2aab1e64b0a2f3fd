"""A model behind a pool: an episode stays with one replica, and moves when that one fails.

Each replica fits its context to its own GPU. So that the draw of a replica decides no score, an
episode also moves when it fills its replica's context and another's is longer.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from deskfarm.core.calls import CUT, CallPurpose, Message
from deskfarm.core.errors import ContextFull, Outage
from deskfarm.core.pools import Pool
from deskfarm.core.spec import PolicySpec
from deskfarm.inference import contexts
from deskfarm.inference.chat import ChatPolicy
from deskfarm.inference.policy import Completion
from deskfarm.inference.pools import replicas
from deskfarm.inference.pools.routing import Router
from deskfarm.inference.retry import Unavailable
from deskfarm.inference.weights.selector import VersionSelector
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.blobs import Blobs

_ROUTER = Router()


class PooledPolicy(ChatPolicy):
    def __init__(
        self,
        spec: PolicySpec,
        blobs: Blobs,
        cancel_token: CancelToken,
        *,
        pools: Mapping[str, Pool],
        versions: VersionSelector | None,
    ) -> None:
        pool = pools.get(spec.model or "")
        if pool is None:
            # In an upgrade, the scheduler may learn of a pool before this worker is replaced.
            raise Outage(f"a worker knows no pool that serves {spec.model}")
        spec = spec.model_copy(update={"url": pool.urls[0]})
        super().__init__(spec, blobs, cancel_token, key=pool.key, versions=versions)
        self._pool = pool
        self._replica: str | None = None

    def close(self) -> None:
        self._release_replica(failed=False)
        super().close()

    def _try(self, messages: Sequence[Message], purpose: CallPurpose) -> Completion:
        if self._replica is None:
            self._choose_replica(replicas.find(self._pool))
        try:
            completion = super()._try(messages, purpose)
        except Unavailable:
            self._release_replica(failed=True)
            raise
        except ContextFull:
            if not (longer := self._longer_replicas()):
                raise
        else:
            # vLLM ends a reply at the end of its context as it does at `max_tokens`.
            used = completion.usage.input_tokens + completion.usage.output_tokens
            is_cut = completion.finish_reason == CUT and purpose != "sizing"
            if not is_cut or not (longer := self._longer_replicas(used)):
                return completion
            fault = "a reply that the end of its context cut short"
            self._record(messages, purpose, replace(completion, fault=fault, seconds=0))
        self._release_replica(failed=False)
        self._choose_replica(longer)
        return self._try(messages, purpose)

    def _longer_replicas(self, used: float = math.inf) -> list[str]:
        """Those with the longest context, if `used` tokens fill ours and it is shorter."""
        own = contexts.read(self._connection.url, self._pool.key)
        if own is None or used < own:
            return []
        lengths = contexts.read_all(replicas.find(self._pool), self._pool.key)
        longest = max(lengths.values(), default=0)
        return [url for url, tokens in lengths.items() if own < tokens == longest]

    def _choose_replica(self, found: Sequence[str]) -> None:
        if not found:
            raise Unavailable(f"{self._pool.urls[0]} has no replica ready")
        self._replica = _ROUTER.assign(found)
        previous, self._connection = self._connection, self._connect(self._replica, self._pool.key)
        previous.close()

    def _release_replica(self, *, failed: bool) -> None:
        if self._replica is not None:
            _ROUTER.release(self._replica, failed=failed)
            self._replica = None
