"""The test cluster's nodes, and what can befall one."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.cluster.helm import ROOT, kubectl, output

NODES = ("node1", "node2", "node3")
CONTROL_IP = os.environ.get("CONTROL_IP", "")
"""Of the first node, which runs the control plane and the tests. `enter` sets it."""
IS_IPV6 = ":" in CONTROL_IP

_SCRIPT = ROOT / "scripts" / "cluster" / "node"


def authority(address, port):
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def running():
    """The id of a process on each node that is up."""
    state = Path(os.environ["CLUSTER_DIR"], "state")
    others = {node: state / node / "pid" for node in NODES[1:]}
    return {"node1": 1} | {node: int(f.read_text()) for node, f in others.items() if f.exists()}


def run_on(node, *command):
    return output(_SCRIPT, "run", node, *command)


def firewall(pid, rules):
    output("nsenter", f"--target={pid}", "--net", "nft", "-f", "-", stdin=rules)


@contextmanager
def cordoned(*nodes):
    kubectl("cordon", *nodes)
    try:
        yield
    finally:
        kubectl("uncordon", *nodes)


@contextmanager
def lost(node):
    """Without a word to anyone. A new machine of the same name joins afterwards."""
    output(_SCRIPT, "lose", node)
    try:
        yield
    finally:
        subprocess.run([_SCRIPT, "start", node], check=True, timeout=120)
        output(_SCRIPT, "await", node)


@contextmanager
def cut_off(node, *, ports=None):
    """Packets between the node and the others vanish: all, or those of these TCP ports."""
    listed = ports and f"{{ {', '.join(map(str, ports))} }}"
    matches = [f"tcp {end} {listed}" for end in ("sport", "dport")] if ports else [""]
    lines = ["table inet cut {"]
    for hook, link in (("prerouting", "iifname"), ("postrouting", "oifname")):
        drops = [f"{link} uplink {match} drop" for match in matches]
        lines += [f"chain {hook} {{", f"type filter hook {hook} priority -300", *drops, "}"]
    firewall(running()[node], "\n".join([*lines, "}", ""]))
    try:
        yield
    finally:
        firewall(running()[node], "delete table inet cut\n")


def is_ready(node_or_pod):
    conditions = node_or_pod["status"].get("conditions", [])
    return any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)
