"""Version 4 signatures, in S3's words and in those of Google Cloud Storage.

GCS refuses a request that has both `x-amz-` and `x-goog-` headers, and only one of its own makes a
write create-only. So every request to it is in its own words, which the MinIO SDK cannot sign.
"""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import SplitResult

from deskfarm.core.model import Digest, digest_of


@dataclass(frozen=True)
class Keys:
    access: str
    secret: str = field(repr=False)
    session_token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Dialect:
    scheme: str
    service: str
    prefix: str
    """Of the vendor's own headers."""
    create_only: Mapping[str, str]


S3 = Dialect("AWS4", "s3", "x-amz-", {"If-None-Match": "*"})
GCS = Dialect("GOOG4", "storage", "x-goog-", {"x-goog-if-generation-match": "0"})


def sign(
    method: str,
    url: SplitResult,
    headers: Mapping[str, str],
    digest: Digest,
    *,
    keys: Keys,
    dialect: Dialect,
    region: str,
    now: datetime,
) -> dict[str, str]:
    """Return `headers` with a signature over them all. The URL's query is sorted and encoded."""
    time, algorithm = f"{now:%Y%m%dT%H%M%SZ}", f"{dialect.scheme}-HMAC-SHA256"
    sent = {**headers, "Host": url.netloc}
    sent |= {f"{dialect.prefix}date": time, f"{dialect.prefix}content-sha256": digest}
    if keys.session_token:
        sent[f"{dialect.prefix}security-token"] = keys.session_token
    covered = sorted((name.lower(), value) for name, value in sent.items())
    names = ";".join(name for name, _ in covered)
    lines = "".join(f"{name}:{value}\n" for name, value in covered)
    request = "\n".join([method, url.path or "/", url.query, lines, names, digest])
    scope = [time[:8], region, dialect.service, f"{dialect.scheme.lower()}_request"]
    summary = "\n".join([algorithm, time, "/".join(scope), digest_of(request.encode())])
    signature = (dialect.scheme + keys.secret).encode()
    for part in [*scope, summary]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    credential = "/".join([keys.access, *scope])
    proof = f"Credential={credential}, SignedHeaders={names}, Signature={signature.hex()}"
    return sent | {"Authorization": f"{algorithm} {proof}"}
