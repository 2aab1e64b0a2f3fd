"""The farm behind a real Ingress controller."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

import deskfarm
from deskfarm.core.jobs import JobSpec
from deskfarm.store.chunking import CHUNK_BYTES
from tests.cluster.helm import CHART
from tests.support.desktops import eventually
from tests.support.farm import write_task
from tests.support.prometheus import free_port


def status_of(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).status_code


@pytest.fixture(scope="module")
def url(release):
    if not (program := shutil.which("traefik")):
        pytest.skip("there is no traefik on PATH")
    values = "global.registry=localhost,ingress.enabled=true,ingress.host=localhost"
    only = "--show-only=templates/scheduler/ingress.yaml"
    ingress = release.helm("template", release.name, CHART, f"--set={values}", only)
    release.kubectl("apply", "-f", "-", stdin=ingress)
    port = free_port()
    options = [
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
        f"--entrypoints.web.address=127.0.0.1:{port}",
        f"--providers.kubernetesingress.namespaces={release.name}",
    ]
    with subprocess.Popen([program, *options]) as controller:
        try:
            eventually(lambda: status_of(f"http://localhost:{port}") == 200, seconds=120)
            yield f"http://localhost:{port}"
        finally:
            controller.kill()
            release.kubectl("delete", "-f", "-", stdin=ingress)


@pytest.fixture
def client(release, url):
    with deskfarm.connect(url, release.secret("token")) as farm:
        yield farm


def test_a_run_is_followed_to_its_end_though_no_scheduler_is_ready_for_a_while(
    release, client, url, run_name, tmp_path
):
    run = client.submit({"name": run_name, "tasks": {"path": write_task(tmp_path / "a")}})
    schedulers = f"deployment/{release.name}-scheduler"
    with ThreadPoolExecutor() as pool:
        try:
            release.kubectl("scale", schedulers, "--replicas=0")
            eventually(lambda: status_of(url) == 404, seconds=120)
            results = pool.submit(lambda: list(run.results()))
        finally:
            release.kubectl("scale", schedulers, "--replicas=1")
        assert [result.score for result in results.result()] == [1]


def test_a_jobs_folder_of_several_chunks_goes_up_and_comes_back(client, run_name, tmp_path):
    (tmp_path / "up").mkdir()
    (tmp_path / "up" / "weights").write_bytes(data := os.urandom(2 * CHUNK_BYTES + 1))
    with client.open_job("train", JobSpec(name=run_name)) as job:
        job.save_folder("checkpoint", tmp_path / "up")
    assert client.job(run_name).load_folder("checkpoint", tmp_path / "down")
    assert (tmp_path / "down" / "weights").read_bytes() == data
    client.job(run_name).delete()
