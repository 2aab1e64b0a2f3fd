"""A mock of the services that give a pod or a machine its credentials, after the vendors' docs.

Each is reached only through the variable that its vendor documents for another address.
"""

import json
import secrets
from datetime import UTC, datetime, timedelta

from tests.support.buckets import MockServer, Refused, pair, xml

ROLE = "arn:aws:iam::123456789012:role/farm"
_ROLES = "/latest/meta-data/iam/security-credentials/"


class MockIdentity(MockServer):
    def __init__(self, bucket, folder):
        """What it issues is valid at `bucket`. `folder` gets the file of the pod's token."""
        super().__init__()
        self._bucket = bucket
        self._token_file = folder / "token"
        self.issued = []
        self.is_refusing = False
        self.rotate()

    def rotate(self):
        """As the kubelet does. The token before is no longer taken."""
        self.pod_token = f"pod-token-{secrets.token_hex(4)}"
        self._token_file.write_text(self.pod_token)

    def variables(self, kind):
        return {
            "web identity": {
                "AWS_ROLE_ARN": ROLE,
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(self._token_file),
                "AWS_ENDPOINT_URL_STS": self.url,
            },
            "pod identity": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.url}/v1/credentials",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(self._token_file),
            },
            "instance profile": {
                "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"{self.url}/",
                "AWS_EC2_METADATA_DISABLED": "false",
            },
            "workload identity": {
                "GCE_METADATA_HOST": self.address,
                "STORAGE_EMULATOR_HOST": self._bucket.url,
            },
        }[kind]

    def new_keys(self):
        access, secret, token = (f"{kind}-{secrets.token_hex(4)}" for kind in "AST")
        self._bucket.keys[access] = (secret, token)
        return access, secret, token

    def answer(self, request):
        call, headers, query = (request.command, request.url.path), request.headers, request.query
        if self.is_refusing:
            raise Refused(403, "AccessDenied", Message="Not authorized")
        if call == ("POST", "/") and query["Action"] == "AssumeRoleWithWebIdentity":
            given = query["WebIdentityToken"], query["RoleArn"], len(query["RoleSessionName"]) > 1
            self._require(given == (self.pod_token, ROLE, True))
            fields = xml("Credentials", *map(pair, self._issue("SessionToken").items()))
            start = '<AssumeRoleWithWebIdentityResponse xmlns="urn:mock">'
            result = xml("AssumeRoleWithWebIdentityResult", fields)
            return 200, f"{start}{result}</AssumeRoleWithWebIdentityResponse>"
        if call == ("GET", "/v1/credentials"):
            self._require(headers["Authorization"] == self.pod_token)
            return 200, json.dumps(self._issue("Token"))
        if call == ("PUT", "/latest/api/token"):
            self._require(headers["X-aws-ec2-metadata-token-ttl-seconds"])
            return 200, "session"
        if call in (("GET", _ROLES), ("GET", f"{_ROLES}farm")):
            self._require(headers["X-aws-ec2-metadata-token"] == "session")
            if call[1] == _ROLES:
                return 200, "farm"
            return 200, json.dumps({"Code": "Success", **self._issue("Token")})
        if call == ("GET", "/computeMetadata/v1/instance/service-accounts/default/token"):
            self._require(headers["Metadata-Flavor"] == "Google")
            self.issued.append(token := f"bearer-{secrets.token_hex(4)}")
            self._bucket.tokens.add(token)
            grant = {"access_token": token, "expires_in": 3600, "token_type": "Bearer"}
            return 200, json.dumps(grant)
        raise Refused(404, "NotFound")

    def _require(self, holds):
        if not holds:
            raise Refused(401, "Unauthorized")

    def _issue(self, token_field):
        keys = self.new_keys()
        self.issued.append(keys[0])
        expires = f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
        names = ("AccessKeyId", "SecretAccessKey", token_field, "Expiration")
        return dict(zip(names, (*keys, expires), strict=True))
