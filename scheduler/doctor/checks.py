"""All the checks of a farm, from where its scheduler stands."""

import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from deskfarm.core.errors import DeskfarmError, Outage
from deskfarm.core.redis_url import without_password
from deskfarm.desktops.isolation import survey
from deskfarm.ledger.server_check import check_redis
from deskfarm.protocol.checks import Check
from deskfarm.scheduler.doctor.values import with_values
from deskfarm.scheduler.services import Services

if TYPE_CHECKING:
    from deskfarm.scheduler.doctor.cluster import ClusterChecks

_SECONDS = 25
"""Some proxies wait only 30 s for a reply."""
_ORDER = ("pods", "storage", "images", "isolation", "store", "Redis", "quota", "GPUs", "KVM")
_COMPONENTS = {"store": "minio", "Redis": "redis", "isolation": "listener"}
_NO_GPUS = "not in use: no pool has a replica on a GPU, and no trainer asks for one"


class Doctor:
    def __init__(self, services: Services) -> None:
        self._services, self._settings = services, services.settings
        self._lock = threading.Lock()

    def checks(self, image: str | None) -> list[Check]:
        """With a desktop's `image`, only what an episode on it needs."""
        jobs: dict[str, Callable[[], Iterable[Check]]] = {
            "store": self._store,
            "Redis": self._redis,
        }
        if not self._settings.desktop_namespace:
            detail = "not in use: this farm does not run on Kubernetes"
            return [*_run(jobs), Check(part="cluster", state="skipped", detail=detail)]

        from deskfarm.scheduler.doctor.release import check_release, is_starting

        with self._lock:
            cluster = self._cluster
        starting: set[str] = set()
        answered: set[str] = set()

        def pods() -> list[Check]:
            release = cluster.release()
            starting.update(p for p, name in _COMPONENTS.items() if is_starting(release, name))
            answered.add("pods")
            return check_release(release, datetime.now(UTC), for_episode=bool(image))

        def probes() -> list[Check]:
            is_busy = self._is_busy()
            tried = list(cluster.probes(image, is_busy=is_busy))
            answered.add("images")
            # A probe that has not ended counts against the quota too.
            is_busy |= any(check.state == "pending" for check in tried)
            return [*tried, *cluster.quota(is_busy=is_busy)]

        jobs |= {"pods": pods, "isolation": self._isolation, "images": probes}
        checks = [in_the_chart(check, starting) for check in _run(jobs)]
        if (
            not image
            and answered == {"pods", "images"}
            and not any(check.part == "GPUs" for check in checks)
        ):
            checks.append(Check(part="GPUs", state="skipped", detail=_NO_GPUS))
        return sorted(dict.fromkeys(checks), key=lambda check: _ORDER.index(check.part))

    @cached_property
    def _cluster(self) -> "ClusterChecks":
        # Only a cluster pays for importing Kubernetes' client.
        from deskfarm.scheduler.doctor.cluster import ClusterChecks

        return ClusterChecks(self._settings)

    def _store(self) -> Iterator[Check]:
        store, key = self._services.store, f"probes/{secrets.token_hex(8)}"
        store.create(key, b"probe")
        found = store.get(key)
        store.delete(key)
        if found != b"probe":
            raise Outage("the store did not return what was just written: use a consistent one")
        where = self._settings.store or self._settings.home / "store"
        yield Check(part="store", state="ok", detail=f"wrote, read and deleted in {where}")

    def _redis(self) -> Iterator[Check]:
        check_redis(self._settings)
        where = without_password(self._settings.redis_url.get_secret_value())
        yield Check(part="Redis", state="ok", detail=f"{where} runs the ledger's scripts")

    def _isolation(self) -> Iterator[Check]:
        required = self._settings.isolation_required
        yield check_isolation(survey.find_listener(self._settings)[1] if required else None)

    def _is_busy(self) -> bool:
        with suppress(Outage):
            return any(demand.held for demand in self._services.ledger.demand()[1])
        return False


def check_isolation(found: survey.Survey | None) -> Check:
    """None stands for a farm that has turned the canaries off."""
    if found is None:
        detail = "not in use (desktops.isolation.required=false): agents may reach the cluster"
        return Check(part="isolation", state="skipped", detail=detail)
    if found.breach:
        return Check(part="isolation", state="failed", detail=found.breach)
    if not found.nodes:
        detail = "not checked: no canary answers, as when no node for desktops is up"
        return Check(part="isolation", state="skipped", detail=detail)
    if "pending" in found.nodes.values():
        return Check(part="isolation", state="pending", detail="a new canary is still open")
    detail = f"NetworkPolicy holds on every node that has a canary ({len(found.nodes)})"
    return Check(part="isolation", state="ok", detail=detail)


def in_the_chart(check: Check, starting: set[str]) -> Check:
    """A server of the chart's that is not up yet has not failed. Its pod's check says more."""
    if check.state != "failed" or check.part not in _COMPONENTS:
        return check
    if check.part in starting:
        detail = f"waits for the pod of {_COMPONENTS[check.part]}"
        return Check(part=check.part, state="pending", detail=detail)
    return Check(part=check.part, state="failed", detail=with_values(check.detail))


def _run(jobs: dict[str, Callable[[], Iterable[Check]]]) -> Iterator[Check]:
    """All at once, so that one server that hangs hides nothing about the others."""
    pool = ThreadPoolExecutor(len(jobs))
    futures = {part: pool.submit(_collect, job) for part, job in jobs.items()}
    wait(futures.values(), _SECONDS)
    pool.shutdown(wait=False)
    for part, future in futures.items():
        try:
            yield from future.result(0)
        except TimeoutError:
            server = part if part in _COMPONENTS else "Kubernetes' API"
            detail = f"{server} gave no answer in {_SECONDS} s. Check its address, and any firewall"
            yield Check(part=part, state="failed", detail=detail)
        except DeskfarmError as error:
            yield Check(part=part, state="failed", detail=str(error))


def _collect(job: Callable[[], Iterable[Check]]) -> list[Check]:
    return list(job())
