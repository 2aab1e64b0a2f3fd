import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.farm import TOKENS


def test_a_request_that_outlasts_its_scheduler_is_told_to_ask_again(farm, monkeypatch):
    asked, over = threading.Event(), threading.Event()
    monkeypatch.setattr(farm.services.runs, "all", lambda: asked.set() or over.wait())
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(httpx.get, f"{farm.url}/v1/runs", headers=headers, timeout=120)
        try:
            assert asked.wait(120)
            farm.stop_scheduler()
            assert reply.result().status_code == 503
        finally:
            over.set()
