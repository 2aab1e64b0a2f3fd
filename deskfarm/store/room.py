"""How much room the store has left. S3 has no way to say, but a folder and MinIO have."""

import shutil
from contextlib import suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from deskfarm.core.settings import Settings
from deskfarm.store import folder_of

_FREE_BYTES = "minio_cluster_capacity_usable_free_bytes"
_SECONDS = 10


def free_bytes(settings: Settings) -> int | None:
    """None if the store does not say. No job waits for an answer, since it is only advice."""
    with suppress(OSError, httpx.HTTPError, ValueError):
        if folder := folder_of(settings):
            return shutil.disk_usage(folder).free
        if settings.store_metrics:
            reply = httpx.get(settings.store_metrics, timeout=_SECONDS, trust_env=False)
            for family in text_string_to_metric_families(reply.raise_for_status().text):
                if family.name == _FREE_BYTES:
                    return int(min(sample.value for sample in family.samples))
    return None
