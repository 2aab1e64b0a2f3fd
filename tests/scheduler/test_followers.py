from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.desktops import eventually
from tests.support.farm import TOKENS, write_task

FOLLOWERS = 60
"""More than the 40 threads that the API's other routes share."""


def test_many_followers_wait_at_once(farm, tmp_path):
    run = farm.client().submit({"tasks": {"path": write_task(tmp_path / "a")}})
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"}

    def waiting():
        return sum(each["cmd"] == "xread" for each in farm.redis.client.client_list())

    with (
        httpx.Client(base_url=farm.url, headers=headers, timeout=60, trust_env=False) as http,
        ThreadPoolExecutor(FOLLOWERS) as pool,
    ):
        feed = f"/v1/runs/{run.name}/feed?wait=20"
        pages = [pool.submit(http.get, feed) for _ in range(FOLLOWERS)]
        try:
            eventually(lambda: waiting() == FOLLOWERS)
        finally:
            run.cancel()
    assert all(len(page.result().json()["results"]) == 1 for page in pages)
