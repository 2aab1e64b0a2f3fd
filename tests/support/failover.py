"""Two real Redis servers on loopback that fail over, as those of a managed service do."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import redis

from deskfarm.local import redis_server
from tests.support.desktops import eventually
from tests.support.links import Link


class Node:
    def __init__(self, stack, folder):
        folder.mkdir()
        self.snapshot = folder / "dump.rdb"
        # Bound but not listening, so that nothing else is given the port while the server is down.
        keeper = stack.enter_context(socket.socket())
        keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        keeper.bind(("127.0.0.1", 0))
        self.port = keeper.getsockname()[1]
        self._command = [
            *("setpriv", "--pdeathsig", "KILL", *redis_server.command(folder)),
            *("--bind", "127.0.0.1", "--port", str(self.port), "--unixsocket", ""),
            *("--repl-diskless-sync-delay", "0", "--repl-diskless-load", "swapdb"),
        ]
        self.client = redis.Redis(host="127.0.0.1", port=self.port, retry=None, socket_timeout=120)
        self.start()
        stack.callback(self.kill)

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        self.pid = self._process.pid
        eventually(self._answers)

    def kill(self):
        self._process.kill()
        self._process.wait()
        self.client.connection_pool.disconnect()

    def follow(self, port):
        """Become a read-only replica. Its clients stay connected."""
        self.client.replicaof("127.0.0.1", port)

    def save(self):
        """Redis refuses this while it sends a replica its data, as just after a failover."""

        def has_saved():
            try:
                return self.client.save()
            except redis.ResponseError as error:
                if "in progress" not in str(error):
                    raise
                return False

        eventually(has_saved)

    def offset(self):
        return self.client.info("replication")["master_repl_offset"]

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


class RedisPair:
    """Reach it through a `Link` to `port`, which is its address, and moves at a failover."""

    def __init__(self, stack, folder):
        self.primary, self.standby = (Node(stack, folder / f"redis-{n}") for n in range(2))

    def port(self):
        return self.primary.port

    @property
    def client(self):
        return self.primary.client

    @contextmanager
    def failing_over(self):
        """The standby replicates up to the block, misses what the block writes, and is promoted.

        Afterwards the old primary is `standby`. It keeps its clients, and still takes their
        writes until it is killed or told to `follow`.
        """
        old, new = self.primary, self.standby
        with ExitStack() as stack:
            replication = stack.enter_context(Link(old.port))
            new.follow(replication.port)
            eventually(lambda: new.client.info("replication")["master_link_status"] == "up")
            old.client.set("replicated", mark := str(time.time_ns()), ex=600)
            eventually(lambda: new.client.get("replicated") == mark.encode())
            stack.enter_context(replication.failing("silent"))
            yield
            new.client.replicaof("NO", "ONE")
            new.client.script_flush()
            self.primary, self.standby = new, old
