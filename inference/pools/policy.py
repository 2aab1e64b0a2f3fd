"""A model behind a pool: an episode stays with one replica, and moves when that one fails."""

from collections.abc import Mapping, Sequence

from deskfarm.core.calls import CallPurpose, Message
from deskfarm.core.errors import Outage
from deskfarm.core.pools import Pool
from deskfarm.core.spec import PolicySpec
from deskfarm.inference.chat import ChatPolicy
from deskfarm.inference.policy import Completion
from deskfarm.inference.pools import replicas
from deskfarm.inference.pools.routing import Router
from deskfarm.inference.retry import Unavailable
from deskfarm.inference.weights.choice import Choice
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.blobs import Blobs

_SEATING = Router()


class PooledPolicy(ChatPolicy):
    def __init__(
        self,
        spec: PolicySpec,
        blobs: Blobs,
        cancel_token: CancelToken,
        pools: Mapping[str, Pool],
        choice: Choice | None,
    ) -> None:
        pool = pools.get(spec.model or "")
        if pool is None:
            # In an upgrade, the scheduler may learn of a pool before this worker is replaced.
            raise Outage(f"a worker knows no pool that serves {spec.model}")
        spec = spec.model_copy(update={"url": pool.urls[0]})
        super().__init__(spec, blobs, cancel_token, pool.key, choice)
        self._pool = pool
        self._replica: str | None = None

    def close(self) -> None:
        self._leave(failed=False)
        super().close()

    def _try(
        self, messages: Sequence[Message], wire: list[Mapping[str, object]], purpose: CallPurpose
    ) -> Completion:
        if self._replica is None:
            self._sit()
        try:
            return super()._try(messages, wire, purpose)
        except Unavailable:
            self._leave(failed=True)
            raise

    def _sit(self) -> None:
        found = replicas.find(self._pool)
        if not found:
            raise Unavailable(f"{self._pool.urls[0]} has no replica ready")
        self._replica = _SEATING.take(found)
        left = self._transport
        self._connect(self._replica, self._pool.key)
        left.close()

    def _leave(self, *, failed: bool) -> None:
        if self._replica is not None:
            _SEATING.leave(self._replica, failed=failed)
            self._replica = None
