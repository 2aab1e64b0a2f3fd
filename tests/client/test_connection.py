import gc
import weakref

import httpx

from deskfarm.client.connection import Connection, Endpoint
from deskfarm.protocol.runs import VERSION_HEADER


def test_a_chunk_is_freed_as_its_request_ends_and_not_at_some_later_collection():
    seen = []

    def answer(request):
        reply = httpx.Response(200, headers={VERSION_HEADER: "1"}, content=b"down")
        seen.extend(map(weakref.ref, (request, reply)))
        return reply

    http = httpx.Client(base_url="http://farm.test", transport=httpx.MockTransport(answer))
    connection = Connection(Endpoint("token"), http, check=lambda: None)
    gc.disable()
    try:
        assert connection.send("PUT", "/chunk", content=b"up") == b"down"
        assert [reference() for reference in seen] == [None, None]
    finally:
        gc.enable()
