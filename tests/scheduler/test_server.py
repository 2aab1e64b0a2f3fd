import socket

from deskfarm.scheduler.server import serving


def test_replies_over_tcp_are_not_held_back_by_nagle_s_algorithm(farm):
    with socket.create_server(("127.0.0.1", 0)) as listener, serving(farm.services, listener):
        assert listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
