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
            self._choose_replica()
        try:
            return super()._try(messages, purpose)
        except Unavailable:
            self._release_replica(failed=True)
            raise

    def _choose_replica(self) -> None:
        found = replicas.find(self._pool)
        if not found:
            raise Unavailable(f"{self._pool.urls[0]} has no replica ready")
        self._replica = _ROUTER.assign(found)
        previous, self._connection = self._connection, self._connect(self._replica, self._pool.key)
        previous.close()

    def _release_replica(self, *, failed: bool) -> None:
        if self._replica is not None:
            _ROUTER.release(self._replica, failed=failed)
            self._replica = None
