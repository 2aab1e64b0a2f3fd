import gc
import threading
import time
import weakref

import httpx
import pytest

from deskfarm.client.connection import Connection, Endpoint
from deskfarm.core.errors import BadInput, NotFound, Outage
from deskfarm.core.limits import MIB
from deskfarm.protocol.runs import VERSION_HEADER
from deskfarm.store.chunking import in_parallel


def connection_to(answer):
    http = httpx.Client(base_url="http://farm.test", transport=httpx.MockTransport(answer))
    return Connection(Endpoint("token"), http, check=lambda: None)


def from_scheduler(status=200):
    return httpx.Response(status, headers={VERSION_HEADER: "1"}, content=b"down")


def test_a_chunk_is_freed_as_its_request_ends_and_not_at_some_later_collection():
    seen = []

    def answer(request):
        reply = from_scheduler()
        seen.extend(map(weakref.ref, (request, reply)))
        return reply

    connection = connection_to(answer)
    gc.disable()
    try:
        assert connection.send("PUT", "/chunk", content=b"up") == b"down"
        assert [reference() for reference in seen] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("status", [404, 408, 429, 499, 502, 503, 504])
def test_a_proxys_passing_refusal_is_waited_out(status):
    replies = iter([from_scheduler(), httpx.Response(status), from_scheduler()])
    connection = connection_to(lambda request: next(replies))
    assert [connection.send("GET", "/runs") for _ in range(2)] == [b"down"] * 2


def test_a_404_of_a_wrong_address_or_of_the_scheduler_is_not_waited_out():
    replies = iter([httpx.Response(404), from_scheduler(404)])
    connection = connection_to(lambda request: next(replies))
    with pytest.raises(BadInput, match="is not a deskfarm scheduler"):
        connection.send("GET", "/runs")
    with pytest.raises(NotFound):
        connection.send("GET", "/runs/absent")


@pytest.mark.parametrize("status", [499, 504])
def test_uploads_that_a_proxy_cut_off_together_are_sent_again_in_turn(status):
    together, cut, under_way, crowds = threading.Barrier(4), set(), [], []

    def answer(request):
        if request.content and request.content not in cut:
            cut.add(request.content)
            together.wait(60)
            return httpx.Response(status)
        under_way.append(request)
        time.sleep(0.05)
        crowds.append(len(under_way))
        under_way.remove(request)
        return from_scheduler()

    connection = connection_to(answer)
    connection.send("GET", "/runs")
    chunks = [bytes([number]) * MIB for number in range(4)]
    in_parallel(lambda chunk: connection.send("PUT", "/chunk", content=chunk), chunks)
    assert crowds == [1] * 5


def test_a_proxy_that_cuts_off_even_a_lone_upload_is_named_with_the_fix():
    with pytest.raises(Outage, match=r"cut off a slow request \(499\).*readTimeout"):
        connection_to(lambda request: httpx.Response(499)).send("PUT", "/c", content=b"a")
