"""What a bucket's refusal means, and what the operator can do about it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from xml.etree import ElementTree

import urllib3

from deskfarm.core.errors import Outage

_KEYS = "check DESKFARM_STORE_ACCESS_KEY and DESKFARM_STORE_SECRET_KEY"
_REGION = "correct DESKFARM_STORE_REGION, or unset it"
_BUCKET = "make the bucket, or correct its name in DESKFARM_STORE"
_FIXES = {
    "AuthorizationHeaderMalformed": _REGION,
    "InvalidAccessKeyId": _KEYS,
    "InvalidBucketName": _BUCKET,
    "InvalidRegion": _REGION,
    "InvalidRegionName": _REGION,
    "InvalidSecurity": _KEYS,
    "NoSuchBucket": _BUCKET,
    "RequestTimeTooSkewed": "set this machine's clock",
    "SignatureDoesNotMatch": _KEYS,
    "Unauthorized": _KEYS,
}
ADDRESS_FIX = "check that DESKFARM_STORE has the scheme, host and port of the server's S3 API"


@dataclass(frozen=True)
class Answer:
    """A bucket's answer to a request that it did not carry out."""

    status: int
    code: str = ""
    message: str = ""
    region: str | None = None
    """The bucket's, if the server says."""
    has_no_body: bool = False

    @classmethod
    def of(cls, reply: urllib3.BaseHTTPResponse) -> Self:
        fields = {}
        with suppress(ElementTree.ParseError):
            root = ElementTree.fromstring(reply.data)
            fields = {each.tag.rpartition("}")[2]: each.text or "" for each in root}
        # GCS's message is general, and its details name the account and the permission.
        message = fields.get("Details") or fields.get("Message", "")
        region = reply.headers.get("x-amz-bucket-region") or fields.get("Region")
        return cls(reply.status, fields.get("Code", ""), message, region, not reply.data)

    @property
    def is_throttled(self) -> bool:
        """The request had no effect, and may be sent again shortly."""
        return self.status == 429 or self.code in ("SlowDown", "ConditionalRequestConflict")

    @property
    def is_expired(self) -> bool:
        return self.status == 401 or self.code in ("ExpiredToken", "TokenRefreshRequired")

    @property
    def is_full(self) -> bool:
        return self.status == 507

    def other_region(self, ours: str) -> str | None:
        """The bucket's region, if the request failed for naming another."""
        return self.region if self.status in (301, 307, 400) and self.region != ours else None

    def explain(self, *, identity: str, region: str) -> str:
        """The rest of a sentence about the store."""
        if self.is_full:
            return "is full: delete runs, or give it more room"
        said = f"{self.code or self.status}: {self.message.rstrip('.')}".removesuffix(": ")
        if other := self.other_region(region):
            return f"is in the region {other}, not {region}: {_REGION}"
        if self.code in _FIXES:
            return f"refused ({said}): {_FIXES[self.code]}"
        if self.status in (401, 403):
            return (
                f"refused {identity} ({said}): check the bucket's name, and use keys or a role "
                "that may list, read, write and delete there"
            )
        if self.is_throttled or self.status >= 500:
            return f"is overloaded or failing ({said})"
        return f"refused ({said}): {ADDRESS_FIX}"


class Refusal(Outage):
    """Even a wrong key pauses a run and spends no attempt, since the operator can mend it."""

    def __init__(self, message: str, answer: Answer) -> None:
        super().__init__(message)
        self.answer = answer
