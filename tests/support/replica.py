"""A scripted model that also reports a queue, as a replica of vLLM does."""

import socket

from deskfarm.core.pools import Pool
from tests.support.model import ScriptedModel, _Handler


class Replica(ScriptedModel):
    def __init__(self, script, *, waiting=0, context=None, **options):
        super().__init__(script, **options)
        self.waiting = waiting
        self.context = context
        self._server.RequestHandlerClass = _WithMetrics


class _WithMetrics(_Handler):
    def do_GET(self):
        if self.path == "/metrics":
            waiting = self.server.model.waiting
            self._send(200, f'vllm:num_requests_waiting{{engine="0"}} {waiting}.0\n'.encode())
        elif self.path == "/v1/models" and (model := self.server.model).context:
            if self._is_authorised():
                listed = [{"id": name, "max_model_len": model.context} for name in model.models]
                self._send(200, {"object": "list", "data": listed})
        else:
            super().do_GET()


def pool_of(*servers, **fields):
    return Pool(name="small", urls=[getattr(s, "url", s) for s in servers], **fields)


def refusing():
    """A socket that holds its port and refuses connections, and its URL."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder, f"http://127.0.0.1:{holder.getsockname()[1]}/v1"
