"""Where a VM's cards lead. The guest is only a kernel and busybox, which boot quickly."""

import socket
import threading
from contextlib import closing

import pytest

from deskfarm.core.settings import Settings
from deskfarm.desktops import vm
from deskfarm.desktops.vm.hardware import Hardware, Media
from deskfarm.desktops.vm.qemu import Qemu, memory_file
from deskfarm.images import disk
from deskfarm.runtime.egress import Egress
from tests.support.networks import needs_a_mock_host, on_a_mock_host

_INIT = b"""#!/busybox sh
/busybox mkdir -p /bin /dev /proc; /busybox --install -s /bin
mount -t proc proc /proc; mount -t devtmpfs dev /dev
for module in /*.ko; do insmod $module; done
for card in eth0 eth1; do
    ip address add 10.0.2.15/24 dev $card; ip link set $card up; ip route add default via 10.0.2.2
    for address in 192.0.2.1 192.0.2.200 192.168.7.7 192.168.7.8 10.0.2.2 10.0.2.3; do
        echo "$card $address $(timeout 3 nc $address 7000)"
    done
    ip link set $card down; ip address flush dev $card
done
reboot -f
"""


@pytest.mark.slow
@pytest.mark.timeout(1800)
@needs_a_mock_host
def test_only_a_granted_card_leads_out_and_only_to_public_and_listed_addresses():
    vm.ensure("base", Settings(), print)
    done = on_a_mock_host(__file__)
    tried = [line.split() for line in done.stdout.splitlines() if line.startswith("eth")]
    assert len(tried) == 12, done
    reached = [words[:2] for words in tried if "reached" in words]
    assert reached == [["eth1", "192.0.2.1"], ["eth1", "192.168.7.8"]]


def greet(listener):
    while True:
        with listener.accept()[0] as connection:
            connection.sendall(b"reached")


def try_each_card():
    threading.Thread(target=greet, args=[socket.create_server(("", 7000))], daemon=True).start()
    kernel = disk.require_kernel("base", Settings())
    parts = Hardware("tcg", 1, 256, networks=(False, True), kernel_line="")
    egress = Egress.for_desktops(Settings(desktop_allowed_hosts=["192.168.7.8:7000"]))
    with kernel.file.open("rb") as file, memory_file(kernel.initrd({"init": _INIT})) as initrd:
        qemu = Qemu(parts, Media(kernel=file.fileno(), initrd=initrd), in_pod=False, egress=egress)
    with closing(qemu):
        qemu.wait(900)
        print(qemu.log())


if __name__ == "__main__":
    try_each_card()
