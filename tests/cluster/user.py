"""What a farm's user has: a machine on which nothing was set up, and a model server."""

import json
from contextlib import contextmanager

from tests.cluster.helm import kubectl
from tests.cluster.nodes import CONTROL_IP, IS_IPV6
from tests.support.command import Command
from tests.support.model import ScriptedModel

_MODELS = "models"
"""A Service that leads to this node. values/models.yaml allows it."""


def variables_for(release, folder):
    """The cache is empty, so nothing that is built on this machine can stand in for the farm's."""
    return {
        "DESKFARM_URL": release.url(),
        "DESKFARM_TOKEN": release.secret("token"),
        "DESKFARM_CACHE": str(folder / "cache"),
    }


def command_for(release, folder):
    return Command(folder / "home", variables_for(release, folder))


@contextmanager
def serving(script):
    """A scripted model in this process, with a `url` that the farm's pods reach."""
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": _MODELS}}
    endpoints = {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": _MODELS, "labels": {"kubernetes.io/service-name": _MODELS}},
        "addressType": "IPv6" if IS_IPV6 else "IPv4",
        "endpoints": [{"addresses": [CONTROL_IP]}],
    }
    for item in (service | {"spec": {"clusterIP": "None"}}, endpoints):
        kubectl("apply", "-f", "-", stdin=json.dumps(item))
    with ScriptedModel(script, host=CONTROL_IP) as model:
        model.url = f"http://{_MODELS}.default.svc.cluster.local:{model.port}/v1"
        yield model
