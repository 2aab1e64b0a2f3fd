"""Who the farm is to its bucket: static keys, or the role that the cloud gives this pod or machine.

The variables are those of the vendors' own SDKs, which EKS sets by itself.
"""

import logging
import math
import os
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any
from urllib.parse import urlsplit
from xml.etree.ElementTree import ParseError

import urllib3
from minio.credentials.providers import IamAwsProvider

from deskfarm.core.errors import Outage
from deskfarm.store.signing import Keys

log = logging.getLogger(__name__)

_OR_KEYS = "or set DESKFARM_STORE_ACCESS_KEY and DESKFARM_STORE_SECRET_KEY"
_PAUSE_SECONDS = 2


@dataclass(frozen=True)
class Bearer:
    token: str = field(repr=False)


Proof = Keys | Bearer | None
Fetch = Callable[[], tuple[Proof, float]]
"""Returns a proof, and the time at which it expires."""


class Identity:
    """Renews its proof halfway through that proof's life, so that a short outage goes unnoticed."""

    def __init__(self, name: str, fetch: Fetch, fix: str = "") -> None:
        self.name = name
        self._fetch = fetch
        self._fix = fix
        self._lock = threading.Lock()
        self._proof: Proof = None
        self._expires = self._renew_at = 0.0
        self._failure = ""

    def proof(self) -> Proof:
        now = time.time()
        # While the old proof holds, only one thread waits for the new one.
        if now >= self._renew_at and self._lock.acquire(blocking=now >= self._expires):
            try:
                if time.time() >= self._renew_at:
                    self._renew()
            finally:
                self._lock.release()
        if self._failure and time.time() >= self._expires:
            raise Outage(self._failure)
        return self._proof

    def discard(self, proof: Proof) -> None:
        """The store no longer takes it, whatever this machine's clock says."""
        with self._lock:
            if proof is self._proof and not self._failure:
                self._expires = self._renew_at = 0.0

    def _renew(self) -> None:
        try:
            self._proof, self._expires = self._fetch()
        except (ValueError, KeyError, OSError, ParseError, urllib3.exceptions.HTTPError) as error:
            cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
            self._failure = (
                f"{self.name} gave no credentials for the store ({cause}): {self._fix}, {_OR_KEYS}"
            )
            self._renew_at = time.time() + _PAUSE_SECONDS
            if time.time() < self._expires:
                log.warning("%s", self._failure)
        else:
            self._failure = ""
            self._renew_at = max((time.time() + self._expires) / 2, time.time() + _PAUSE_SECONDS)


def static(keys: Keys, name: str = "DESKFARM_STORE_ACCESS_KEY") -> Identity:
    return Identity(name, lambda: (keys, math.inf))


def google() -> Identity:
    def fetch() -> tuple[Proof, float]:
        host = os.environ.get("GCE_METADATA_HOST") or "metadata.google.internal"
        url = f"http://{host}/computeMetadata/v1/instance/service-accounts/default/token"
        with _Endpoints() as http:
            grant = http.urlopen("GET", url, headers={"Metadata-Flavor": "Google"}).json()
        return Bearer(grant["access_token"]), time.time() + grant["expires_in"]

    fix = "turn on Workload Identity for the cluster and its node pool"
    return Identity("Google's workload identity", fetch, fix)


def aws(*, is_amazon: bool) -> Identity:
    """The first that applies, in the order of AWS's SDKs. Only S3 itself knows an instance's role,
    so for another server the metadata service is not asked unless a variable names it.
    """
    given = os.environ.get
    if (access := given("AWS_ACCESS_KEY_ID")) and (secret := given("AWS_SECRET_ACCESS_KEY")):
        return static(Keys(access, secret, given("AWS_SESSION_TOKEN")), "AWS_ACCESS_KEY_ID")
    if given("AWS_WEB_IDENTITY_TOKEN_FILE"):
        sts = given("AWS_ENDPOINT_URL_STS") or given("AWS_ENDPOINT_URL")
        fix = "let the role's trust policy admit this pod's service account"
        return Identity(f"the role {given('AWS_ROLE_ARN')}", _from_iam(sts), fix)
    if given("AWS_CONTAINER_CREDENTIALS_FULL_URI") or given(
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
    ):
        fix = "check the Pod Identity agent, and the association of this pod's service account"
        return Identity("the container's role", _from_iam(None), fix)
    metadata = given("AWS_EC2_METADATA_SERVICE_ENDPOINT", "").rstrip("/")
    if (is_amazon or metadata) and given("AWS_EC2_METADATA_DISABLED", "").lower() != "true":
        fix = "give this pod's service account a role, or the machine an instance profile"
        return Identity("the instance's role", _from_iam(metadata or None), fix)
    return Identity("a client with no keys and no role", lambda: (None, math.inf))


def _from_iam(endpoint: str | None) -> Fetch:
    def fetch() -> tuple[Proof, float]:
        # A provider that was kept would renew only in the last ten seconds.
        with _Endpoints() as http:
            got = IamAwsProvider(custom_endpoint=endpoint, http_client=http).retrieve()
        expires = got.expiration.replace(tzinfo=UTC).timestamp() if got.expiration else math.inf
        return Keys(got.access_key, got.secret_key, got.session_token), expires

    return fetch


class _Endpoints(urllib3.PoolManager):
    """The SDK's errors leave out the server's reason, and quote a URL that holds the pod's token.
    urllib3 logs that URL when it retries, so this does not. The store's callers do.
    """

    def __init__(self) -> None:
        super().__init__(timeout=urllib3.Timeout(connect=3, read=5), retries=False)

    def urlopen(  # type: ignore[override]
        self, method: str, url: str, **options: Any
    ) -> urllib3.BaseHTTPResponse:
        reply = super().urlopen(method, url, redirect=False, **options)
        if reply.status != 200:
            text = reply.data.decode(errors="replace")
            said = message[1] if (message := re.search("<Message>(.*?)<", text)) else text
            said = " ".join(said.split())[:200]
            raise ValueError(f"{urlsplit(url).netloc} answered {reply.status} {said}".strip())
        return reply
