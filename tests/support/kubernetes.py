"""A scheduler whose Kubernetes keeps the objects that it is given, and starts no pod.

tests/cluster/test_jobs.py does the same on a real one.
"""

import pytest

CLUSTER_JOBS = {
    "namespace": "jobs",
    "url": "http://scheduler.test",
    "profiles": {"light": {"image": "light:1"}, "trainer": {"image": "trainer:1", "max_gpus": 2}},
}


class Kubernetes:
    def __init__(self):
        self.objects = {"jobs": {}, "secrets": {}, "pods": {}}

    def create(self, kind, body):
        name = body["metadata"]["name"]
        created = body | {"metadata": body["metadata"] | {"uid": f"uid-of-{name}"}}
        return created if self.objects[kind].setdefault(name, created) is created else None

    def get(self, kind, name):
        return self.objects[kind].get(name)

    def find(self, kind, selector):
        return list(self.objects[kind].values())

    def events_of(self, item):
        return []

    def delete(self, kind, name):
        self.objects[kind].pop(name, None)

    def token(self):
        """Of the Job that was made last."""
        return [*self.objects["secrets"].values()][-1]["stringData"]["token"]


@pytest.fixture
def kubernetes(monkeypatch):
    cluster = Kubernetes()
    monkeypatch.setattr("deskfarm.desktops.kubernetes.Api.connect", lambda _: cluster)
    return cluster
