"""Which addresses a shared farm refuses. Nothing here opens a connection."""

from ipaddress import ip_network

import pytest

from deskfarm.core.addresses import destination
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.runtime import egress
from deskfarm.runtime.egress import AddressRefused, Egress

PUBLIC = ["93.184.0.7", "172.32.0.7", "2606:2800::7", "::ffff:93.184.0.7", "64:ff9b::5db8:7"]
PRIVATE = [
    *("127.0.0.7", "0.0.0.0", "10.0.0.7", "172.31.0.7", "192.168.0.7", "100.64.0.7", "198.18.0.7"),
    *("224.0.0.7", "255.255.255.255", "::1", "::", "fc00::7", "fec0::7", "ff0e::7", "::10.0.0.7"),
    *("::ffff:127.0.0.7", "::ffff:0:a00:7", "64:ff9b::a00:7", "2002:a00:7::", "2001::7"),
]
LINK_LOCAL = ["169.254.0.7", "fe80::7%eth0", "::ffff:169.254.0.7", "fd00:ec2::7"]


def allows(address, port=80, name="a.test", **settings):
    try:
        Egress.for_farm(Settings(**settings)).check(name, port, map(destination, address.split()))
    except AddressRefused:
        return False
    return True


def test_only_public_addresses_pass_in_any_spelling():
    assert list(filter(allows, [*PUBLIC, *PRIVATE, *LINK_LOCAL])) == PUBLIC


def test_one_private_address_among_a_names_public_ones_is_enough():
    assert not allows("93.184.0.7 10.0.0.7")


def test_every_host_still_leaves_out_link_local_addresses():
    passed = [each for each in (*PRIVATE, *LINK_LOCAL) if allows(each, allowed_hosts=["*"])]
    assert passed == PRIVATE


def test_the_machines_own_public_address_and_the_operators_ranges_are_private(monkeypatch):
    assert ip_network("127.0.0.1") in egress.own_addresses()
    assert not allows("2606:2800::7", closed_ranges=["2606:2800::/32"])
    monkeypatch.setattr(egress, "own_addresses", lambda: [ip_network("93.184.0.7")])
    assert not allows("93.184.0.7")


@pytest.mark.parametrize(
    ("entry", "passes"),
    [
        *((entry, True) for entry in ("10.0.0.7", "10.0.0.0/8", "10.0.0.7:80", "10.0.0.0/8:80")),
        *((entry, True) for entry in ("Models.Lab", "models.lab.:80", "*.lab")),
        *((entry, False) for entry in ("10.0.0.8", "10.0.0.7:81", "models.lab:81", "lab")),
        *((entry, False) for entry in ("*.models.lab", "*.ab", "[::1]:80", "fc00::/7")),
    ],
)
def test_the_operator_lists_names_addresses_and_ranges(entry, passes):
    assert allows("10.0.0.7", name="models.lab", allowed_hosts=[entry]) is passes


def test_a_pool_passes_at_its_own_port_only():
    pools = {"m": {"name": "p", "urls": ["http://vllm:8000/v1", "http://10.0.0.8:8000/v1"]}}
    assert allows("10.0.0.7", 8000, "vllm", pools=pools)
    assert allows("10.0.0.8", 8000, pools=pools)
    assert not allows("10.0.0.7", 6379, "vllm", pools=pools)


@pytest.mark.parametrize("entry", ["", "http://a.test", "a.test:0", "a:99999", "10.0.0", "a b"])
def test_an_entry_that_is_no_host_is_refused_with_an_example(monkeypatch, entry):
    monkeypatch.setenv("DESKFARM_ALLOWED_HOSTS", f'["{entry}"]')
    with pytest.raises(BadInput, match=r"DESKFARM_ALLOWED_HOSTS: .* is no host: .*10\.2\.0\.0/16"):
        Settings.load()
