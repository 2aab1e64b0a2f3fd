"""The worker's side of the pod gateway: a desktop's secrets, and connecting with them."""

import errno
import hmac
import secrets
import socket
from dataclasses import dataclass, field

from deskfarm.guest.init import gateway
from deskfarm.runtime.keepalive import keep_alive

GUEST, INIT = "/guest", "/init"
"""The gateway's targets: the guest server, and the init that runs graders."""
_SECONDS = 15


@dataclass(frozen=True, repr=False)
class Keys:
    token: str = field(default_factory=secrets.token_hex)
    countersign: str = field(default_factory=secrets.token_hex)

    @property
    def variables(self) -> dict[str, str]:
        """For the pod's spec. Whoever may read the spec still cannot drive the desktop."""
        return {
            gateway.DIGEST_VARIABLE: gateway.digest(self.token.encode()),
            gateway.COUNTERSIGN_VARIABLE: self.countersign,
        }

    def dial(self, address: tuple[str, int], target: str) -> socket.socket:
        """A stream to one of the gateway's targets. Raises `OSError`."""
        try:
            return self._dial(address, target)
        except TimeoutError as error:
            # No agent can hold up the gateway, so this silence is the link's, as a keep-alive's is.
            raise OSError(errno.ETIMEDOUT, f"{address[0]} does not answer") from error

    def _dial(self, address: tuple[str, int], target: str) -> socket.socket:
        stream = socket.create_connection(address, _SECONDS)
        try:
            keep_alive(stream)  # A step may be silent for minutes.
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            greeting = f"POST {target} HTTP/1.1\r\nAuthorization: Bearer {self.token}\r\n\r\n"
            stream.sendall(greeting.encode())
            if not hmac.compare_digest(
                gateway.read_head(stream), gateway.welcome(self.countersign)
            ):
                raise PermissionError(f"what answers at {address[0]} is not this desktop")
        except OSError:
            stream.close()
            raise
        stream.settimeout(None)
        return stream
