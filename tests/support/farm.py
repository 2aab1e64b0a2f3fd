"""A real farm for tests: Redis, a scheduler on loopback, and Celery workers when asked for.

def test_something(farm, tmp_path):
    farm.start_worker()
    run = farm.client().submit({"tasks": {"path": write_task(tmp_path / "a")}})
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
import redis
import yaml

import deskfarm
from deskfarm.core.settings import Settings
from deskfarm.local import handshake, redis_server
from deskfarm.runtime.listening import listen
from deskfarm.scheduler.server import serving
from deskfarm.scheduler.services import Services
from deskfarm.store import open_store
from tests.support.desktops import eventually

TOKENS = {name: f"the-token-of-{name}" for name in ("admin", "alice", "bobby")}

REWARD = """\
from pathlib import Path
done = Path("/home/user/done").exists()
print("CHECKPOINT done:", "PASS" if done else "FAIL")
print("REWARD:", int(done))
"""


def write_task(folder, *, reward=REWARD, setup=None, solution=("touch ~/done",), **fields):
    """A bundle named like its folder. By default `touch ~/done` solves it."""
    (folder / "solutions").mkdir(parents=True)
    task = {
        "id": folder.name,
        "instruction": "Make a file named done in your home folder.",
        "checkpoints": ["done"] if reward == REWARD else [],
        "evaluator": {"type": "python", "url": "./reward.py"},
    }
    (folder / "task.json").write_text(json.dumps(task | fields))
    (folder / "reward.py").write_text(reward)
    if setup:
        (folder / "initial_setup.py").write_text(setup)
    if solution:
        steps = [*({"bash": command} for command in solution), {"terminate": "success"}]
        (folder / "solutions" / "cli.yaml").write_text(yaml.safe_dump(steps))
    return folder


class RedisServer:
    def __init__(self, folder):
        self._folder = folder
        self.url = redis_server.url(folder)
        self.client = redis.Redis.from_url(self.url, retry=None)
        self.start()

    def start(self):
        command = ["setpriv", "--pdeathsig", "KILL", *redis_server.command(self._folder)]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        self.pid = self._process.pid
        eventually(self._answers)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


@contextmanager
def running_redis():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        server = RedisServer(Path(folder))
        try:
            yield server
        finally:
            server.kill()


@pytest.fixture
def redis_process():
    with running_redis() as server:
        yield server


class LoopbackFarm:
    def __init__(self, stack, home, **settings):
        home.mkdir(parents=True, exist_ok=True)
        users = home / "users.yaml"
        users.write_text(yaml.safe_dump({n: {"token": TOKENS[n]} for n in ("alice", "bobby")}))
        self._stack = stack
        self.redis = stack.enter_context(running_redis())
        given = {"warm_desktops": 0, "slots": 2, "drain_seconds": 0, "users": users} | settings
        given.setdefault("allowed_hosts", ["127.0.0.0/8", "::1"])  # Where scripted models listen.
        self.settings = Settings(
            home=home, token=TOKENS["admin"], redis_url=self.redis.url, **given
        )
        self.store = open_store(self.settings)
        self.services = Services(self.settings, self.store)
        self.port = 0
        self._scheduler = stack.enter_context(ExitStack())
        self.start_scheduler()
        self.url = f"http://127.0.0.1:{self.port}"

    def start_scheduler(self):
        listener = self._scheduler.enter_context(listen("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self._scheduler.enter_context(serving(self.services, listener))

    def stop_scheduler(self):
        self._scheduler.close()

    def start_worker(self, **settings):
        """A Celery worker in a process of its own, with real desktops."""
        variables = handshake.to_environment(self.settings.model_copy(update=settings))
        command = ["setpriv", "--pdeathsig", "KILL", sys.executable, "-m", "deskfarm.workers"]
        worker = subprocess.Popen(command, env=os.environ | variables)
        self._stack.callback(worker.wait)
        self._stack.callback(worker.kill)
        return worker

    def client(self, user="admin", **options):
        return self._stack.enter_context(deskfarm.connect(self.url, TOKENS[user], **options))

    def link(self, page, user="alice"):
        """To a page of the viewer, as `deskfarm view` prints it."""
        return f"{self.url}/#token={TOKENS[user]}&to={page.replace('&', '%26')}"

    def environment(self, user="admin"):
        """Points the `deskfarm` command at this farm."""
        return {"DESKFARM_URL": self.url, "DESKFARM_TOKEN": TOKENS[user]}


@contextmanager
def running_farm(home, **settings):
    with ExitStack() as stack:
        yield LoopbackFarm(stack, home, **settings)


@pytest.fixture
def start_farm(tmp_path):
    """Starts a farm from `Settings`' fields, with no worker yet."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(running_farm(tmp_path / "farm", **settings))


@pytest.fixture
def farm(start_farm):
    return start_farm()


def processes_of(home):
    """Whatever runs on behalf of this DESKFARM_HOME."""
    found = psutil.process_iter(["environ", "status"])
    return [
        process
        for process in found
        if (process.info["environ"] or {}).get("DESKFARM_HOME") == str(home)
        and process.info["status"] != psutil.STATUS_ZOMBIE
    ]
