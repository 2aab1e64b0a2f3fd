"""What a sandbox with a network reaches: by its rules, and on a mock host."""

import json
import socket
import threading
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
import yaml

from deskfarm import desktops
from deskfarm.core.addresses import PRIVATE_IPV4
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import firewall
from deskfarm.runtime.egress import Egress
from tests.support.networks import INTERNET, LAN, OWN, needs_a_mock_host, on_a_mock_host

LISTED, SITES, GROUP = "192.168.7.8", "192.168.7.9", "239.7.7.7"
PORT = 7000

_TRIES = f"""
import json, socket

def reaches(host, port={PORT}, kind=socket.SOCK_STREAM, card=b""):
    with socket.socket(type=kind) as link:
        link.settimeout(20)
        link.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, card)
        try:
            link.connect((host, port))
            link.send(b"?")
            return host == "{GROUP}" or link.recv(9) == b"reached"
        except OSError:
            return False

hosts = "{INTERNET} {OWN} {LAN} {LISTED} {SITES} 172.16.7.7 100.64.7.7 10.0.2.2 10.0.2.3 127.0.0.1"
tried = {{host: reaches(host) for host in hosts.split()}}
tried["another port"] = reaches("{LISTED}", {PORT + 1})
tried["dns"] = reaches("10.0.2.3", 53, socket.SOCK_DGRAM)
tried["dns on the LAN"] = reaches("192.168.7.53", 53, socket.SOCK_DGRAM)
tried["bound"] = reaches("{LAN}", card=b"tap0")
tried["multicast"] = reaches("{GROUP}", kind=socket.SOCK_DGRAM, card=b"tap0")
with socket.create_server(("", 0)) as own:
    socket.create_connection(("127.0.0.1", own.getsockname()[1])).close()
print(json.dumps([name for name in tried if tried[name]]))
"""


def actions(own=(), found=None, **settings):
    text = firewall.rules(Egress.for_desktops(Settings(**settings)), own, found or {})
    selectors = [line.partition(" dst ")[2].partition(" dir out ") for line in text.splitlines()]
    return {to: action.split()[-1] for to, _, action in selectors}


def test_the_ranges_that_pods_cannot_reach_are_closed():
    chart = Path(__file__).parents[2] / "deploy/helm/deskfarm"
    lines = (chart / "templates/desktops/policy-internet.yaml").read_text().splitlines()
    pods = yaml.safe_load("\n".join(x.strip() for x in lines if x.lstrip("- ")[:1].isdigit()))
    assert sorted(pods) == sorted(map(str, PRIVATE_IPV4))
    assert {to for to, action in actions().items() if action == "block"} == {*pods} - {
        "127.0.0.0/8"  # There it is the desktop's own.
    }


def test_the_hosts_addresses_and_the_operators_ranges_are_closed():
    rules = actions([ip_network(OWN), ip_network("2001:db8::1")], closed_ranges=["203.0.113.0/24"])
    assert rules[f"{OWN}/32"] == rules["203.0.113.0/24"] == "block"
    assert not any(":" in to for to in rules)


def test_listed_names_and_the_subdomains_of_the_sites_are_opened_at_their_ports():
    found = {"mirror.test": [ip_address(LISTED)], "*.sites.test": [ip_address(SITES)]}
    listed = ["mirror.test", "10.0.0.0/8"]
    rules = actions((), found, desktop_allowed_hosts=listed, osworld_v2_sites="https://sites.test")
    assert rules[f"{LISTED}/32"] == rules[f"{SITES}/32 proto tcp dport 443"] == "allow"
    assert (rules["10.0.0.0/8"], rules["192.168.0.0/16"]) == ("allow", "block")
    assert f"{SITES}/32" not in rules


def test_allowing_every_host_leaves_link_local_addresses_closed():
    rules = actions(desktop_allowed_hosts=["*"])
    assert rules["169.254.0.0/16"] == "block"
    assert "192.168.0.0/16" not in rules


@needs_a_mock_host
@pytest.mark.desktop
def test_a_granted_network_reaches_only_public_and_listed_addresses_and_dns():
    done = on_a_mock_host(__file__)
    reached = list(map(json.loads, done.stdout.splitlines()))
    assert reached == [[], [INTERNET, LISTED, SITES, "dns"]], done.stderr


def greet(listener):
    while True:
        with listener.accept()[0] as connection:
            connection.recv(1)
            connection.sendall(b"reached")


def answer(resolver):
    while True:
        resolver.sendto(b"reached", resolver.recvfrom(512)[1])


def try_a_sandbox():
    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind(("192.168.7.53", 53))
    threading.Thread(target=answer, args=[resolver], daemon=True).start()
    for port in (PORT, PORT + 1):
        threading.Thread(target=greet, args=[socket.create_server(("", port))], daemon=True).start()
    settings = Settings(
        desktop_allowed_hosts=[f"{LISTED}:{PORT}"], osworld_v2_sites=f"http://{SITES}:{PORT}"
    )
    for network in (False, True):
        desktop = desktops.start(DesktopSpec(network=network), settings)
        desktop.execute("sudo ip xfrm policy flush; unshare -r ip xfrm policy flush", shell=True)
        tries = _TRIES if network else _TRIES.replace('b"tap0"', 'b""')
        done = desktop.execute(["python3", "-c", tries], timeout=300)
        print(done.output.strip() or done.stderr)
        desktop.close()


if __name__ == "__main__":
    try_a_sandbox()
