"""Firewall rules that stand in for a network plugin, since the test cluster's enforces nothing.

It reads the real NetworkPolicies and pods, and keeps a table of nftables in step with them, in each
node's network namespace. Like EKS's plugin it leaves a new pod open for its first moments, and
never filters what passes between a pod and its node. The tests themselves may reach every pod.
"""

import json
import socket
import threading
from contextlib import contextmanager

from kubernetes import client, config

from tests.cluster import nodes

_ROUND_SECONDS = 0.5
_IP = "ip6" if nodes.IS_IPV6 else "ip"


class NetworkPlugin:
    def __init__(self, namespaces):
        """It enforces the policies of these namespaces alone, so several may run at once."""
        self._namespaces, self._table = namespaces, f"inet policies-{namespaces[0]}"
        api = config.new_client_from_config()
        self._core, self._networking = client.CoreV1Api(api), client.NetworkingV1Api(api)
        self._lock, self._applied = threading.Lock(), None
        self._overlooks = lambda pod: False

    def off(self):
        """In the block, as on a default EKS."""
        return self._overlooking(lambda pod: True)

    def late(self):
        """Pods that are made in the block stay open until it ends."""
        known = {pod["metadata"]["uid"] for pod in self._pods()}
        return self._overlooking(lambda pod: pod["metadata"]["uid"] not in known)

    def apply(self):
        with self._lock:
            pods = self._pods()
            policies = _items(self._networking.list_network_policy_for_all_namespaces)
            policies = [p for p in policies if p["metadata"]["namespace"] in self._namespaces]
            enforced = [pod for pod in pods if not self._overlooks(pod)]
            chains = {
                direction: [
                    rule for pod in enforced for rule in _rules(pod, direction, policies, pods)
                ]
                for direction in ("Egress", "Ingress")
            }
            if (chains, nodes.running()) != self._applied:
                self._replace_table(chains)

    def remove(self):
        self._replace_table({})

    @contextmanager
    def _overlooking(self, test):
        before, self._overlooks = self._overlooks, test
        try:
            self.apply()
            yield
        finally:
            self._overlooks = before
            self.apply()

    def _pods(self):
        pods = _items(self._core.list_pod_for_all_namespaces)
        live = ("Pending", "Running")
        return [p for p in pods if p["status"].get("podIP") and p["status"]["phase"] in live]

    def _replace_table(self, chains):
        lines = [f"add table {self._table}", f"delete table {self._table}"]
        for name, rules in chains.items():
            hook = ["type filter hook forward priority 0", "ct state established,related accept"]
            hook.append(f"{_IP} saddr {nodes.CONTROL_IP} accept")
            hook.append("icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept")
            lines += [f"table {self._table} {{", f"chain {name} {{", *hook, *rules, "}", "}"]
        running = nodes.running()
        for node, pid in running.items():
            try:
                nodes.firewall(pid, "\n".join(lines) + "\n")
            except AssertionError:
                if node in nodes.running():  # Or it was lost just now.
                    raise
        self._applied = chains, running


@contextmanager
def enforcing(*namespaces):
    assert socket.gethostname() == "node1", "these rules belong in the test cluster alone"
    plugin, stop = NetworkPlugin(namespaces), threading.Event()

    def follow():
        while not stop.wait(_ROUND_SECONDS):
            plugin.apply()

    following = threading.Thread(target=follow, daemon=True)
    following.start()
    try:
        yield plugin
    finally:
        stop.set()
        following.join()
        plugin.remove()


def _items(listing):
    return json.loads(listing(_preload_content=False, _request_timeout=120).read())["items"]


def _rules(pod, direction, policies, pods):
    """What the pod's policies allow in one direction, and then a drop, if any of them applies."""
    own, other, key = (
        ("saddr", "daddr", "to") if direction == "Egress" else ("daddr", "saddr", "from")
    )
    namespace, this = pod["metadata"]["namespace"], f"{_IP} {own} {pod['status']['podIP']}"
    applying = [
        policy["spec"]
        for policy in policies
        if policy["metadata"]["namespace"] == namespace
        and direction in policy["spec"]["policyTypes"]
        and _selects(policy["spec"]["podSelector"], pod["metadata"].get("labels", {}))
    ]
    for rule in (rule for spec in applying for rule in spec.get(direction.lower(), [])):
        ports = [f"tcp dport {_number(port['port'], pod)}" for port in rule.get("ports", [])]
        peers = [m for peer in rule.get(key, []) for m in _matches(peer, other, namespace, pods)]
        for peer in peers if key in rule else [""]:
            yield from (f"{this} {peer} {port} accept" for port in ports or [""])
    if applying:
        yield f"{this} drop"


def _matches(peer, side, namespace, pods):
    if block := peer.get("ipBlock"):
        if nodes.IS_IPV6:
            assert ":" not in block["cidr"]
            return []
        exceptions = [f"ip {side} != {cidr}" for cidr in block.get("except", [])]
        return [" ".join([f"ip {side} {block['cidr']}", *exceptions])]
    name = "kubernetes.io/metadata.name"
    namespaces = peer.get("namespaceSelector", {"matchLabels": {name: namespace}})
    return [
        f"{_IP} {side} {pod['status']['podIP']}"
        for pod in pods
        if _selects(namespaces, {name: pod["metadata"]["namespace"]})
        and _selects(peer.get("podSelector", {}), pod["metadata"].get("labels", {}))
    ]


def _selects(selector, labels):
    assert "matchExpressions" not in selector
    return selector.get("matchLabels", {}).items() <= labels.items()


def _number(port, pod):
    declared = [p for container in pod["spec"]["containers"] for p in container.get("ports", [])]
    return next((p["containerPort"] for p in declared if p.get("name") == port), port)
