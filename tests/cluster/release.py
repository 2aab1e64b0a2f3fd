"""The chart, installed on the cluster of scripts/cluster."""

import base64
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import deskfarm
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.settings import Settings
from deskfarm.desktops.isolation.survey import find_listener
from deskfarm.store import open_store
from tests.cluster.helm import CHART, VALUES, get, kubectl, output, render, variables
from tests.cluster.network_plugin import enforcing
from tests.cluster.nodes import authority
from tests.support.desktops import eventually

NAME = NAMESPACE = "farm"
DESKTOPS, JOBS = "farm-desktops", "farm-jobs"
LONE = "lone-desktops"


class Release:
    def __init__(self, name=NAME):
        """It lives in the namespace of its own name."""
        self.name, self.desktop_namespace = name, f"{name}-desktops"

    @contextmanager
    def enforced(self):
        """In the block, its NetworkPolicies hold. Without that, an install fails."""
        with enforcing(self.name, self.desktop_namespace) as self.plugin:
            yield self

    def install(self, *settings, files=()):
        """Or upgrade, with every file of tests/cluster/values and these `KEY=VALUE`s."""
        options = [f"--values={file}" for file in (*VALUES, *files)]
        options += [f"--set={setting}" for setting in settings]
        options += ["--install", "--create-namespace", "--wait", "--timeout=9m"]
        notes = self.helm("upgrade", self.name, CHART, *options)
        eventually(self.answers, seconds=300)  # A Service leads to a ready pod only a little later.
        return notes

    def remove(self):
        """With its data. Its volumes are then free again, since the cluster has few."""
        self.helm("uninstall", self.name, "--ignore-not-found")
        kubectl("delete", "namespace", self.name, self.desktop_namespace, "--ignore-not-found")
        for volume in get("persistentvolumes"):
            is_its_own = volume["spec"].get("claimRef", {}).get("namespace") == self.name
            if is_its_own and volume["spec"].get("storageClassName") == "local":
                for path in Path(volume["spec"]["local"]["path"]).iterdir():
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
                unbind = '--patch={"spec": {"claimRef": null}}'
                kubectl("patch", "persistentvolume", volume["metadata"]["name"], unbind)

    def answers(self):
        with suppress(DeskfarmError), self.client() as farm:
            farm.runs()
            return True
        return False

    def helm(self, *arguments):
        return output("helm", "--namespace", self.name, *arguments)

    def kubectl(self, *arguments, stdin=None):
        return kubectl(*arguments, namespace=self.name, stdin=stdin)

    def secret(self, key):
        data = get("secret", f"{self.name}-keys", namespace=self.name)["data"]
        return base64.b64decode(data[key]).decode()

    def url(self, component="scheduler"):
        """Of the component's Service, which outlasts its pods."""
        spec = get("service", f"{self.name}-{component}", namespace=self.name)["spec"]
        return f"http://{authority(spec['clusterIP'], spec['ports'][0]['port'])}"

    def pods(self, component):
        selector = f"--selector=app.kubernetes.io/component={component}"
        return get("pods", selector, namespace=self.name)

    def may(self, component, request, namespace):
        account = f"--as=system:serviceaccount:{self.name}:{self.name}-{component}"
        command = ["kubectl", "auth", "can-i", *request.split(), account, "-n", namespace]
        answer = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
        return {"yes": True, "no": False}[answer.strip()]

    def desktops(self):
        return [pod["metadata"]["name"] for pod in self.desktop_pods()]

    def desktop_pods(self):
        selector = "--selector=app.kubernetes.io/component=desktop"
        return get("pods", selector, namespace=self.desktop_namespace)

    def survey(self):
        """What the listener has seen of the canaries."""
        listener = f"{self.name}-listener.{self.name}.svc.cluster.local:15901"
        return find_listener(Settings(isolation_listener=listener))[1]

    def await_waiting(self, run, cause):
        def causes():
            progress = run.info().progress
            return [progress.paused, *(episode.waiting for episode in progress.episodes)]

        eventually(lambda: any(cause in said for said in causes() if said), seconds=600)

    def await_no_desktops(self):
        eventually(lambda: not self.desktops(), seconds=180)

    def client(self):
        return deskfarm.connect(self.url(), self.secret("token"))

    def start(self, *arguments, url=None):
        """The `deskfarm` command, pointed at this farm, with all that it prints on `stdout`."""
        farm = {"DESKFARM_URL": url or self.url(), "DESKFARM_TOKEN": self.secret("token")}
        return subprocess.Popen(
            [Path(sys.executable).with_name("deskfarm"), *arguments],
            env=os.environ | farm,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def store(self):
        """MinIO itself, with no scheduler in between."""
        return open_store(
            Settings(
                store=f"{self.url('minio')}/deskfarm",
                store_access_key=self.secret("store-access-key"),
                store_secret_key=self.secret("store-secret-key"),
            )
        )

    def offer(self, folder, name, namespace, mode="ReadOnlyMany"):
        """Make a folder of this machine's a claim."""
        shared = {"accessModes": [mode], "storageClassName": ""}
        anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
        volume = shared | {
            "capacity": {"storage": "1Gi"},
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
        }
        claim = shared | {"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
        for kind, spec in (("PersistentVolume", volume), ("PersistentVolumeClaim", claim)):
            item = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
            kubectl("apply", "-f", "-", namespace=namespace, stdin=json.dumps(item))


@contextmanager
def no_quota():
    kubectl("create", "quota", "none", "--hard=pods=0", namespace=DESKTOPS)
    try:
        yield
    finally:
        kubectl("delete", "quota", "none", namespace=DESKTOPS)


def lone_worker_settings():
    """What the chart tells a worker, so that this process can start desktops with no farm.

    Their namespace has no NetworkPolicy, so tests see what a pod withstands by itself.
    """
    values = {"desktops": {"namespace": LONE}, "global": {"imagePullPolicy": "IfNotPresent"}}
    objects = render(values, *VALUES, registry="localhost")
    kubectl("apply", "-f", "-", stdin=json.dumps(objects["Namespace", LONE]))
    eventually(lambda: get("serviceaccounts", namespace=LONE))
    given = variables(objects["Deployment", "farm-worker"])
    return Settings(
        backends=["pod"],
        isolation_required=False,
        desktop_namespace=LONE,
        desktop_images=json.loads(given["DESKFARM_DESKTOP_IMAGES"]),
        desktop_pods=json.loads(given["DESKFARM_DESKTOP_PODS"]),
    )
