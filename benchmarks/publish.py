"""Full weights from a trainer to a replica, through MinIO, beside the SDK moving the same bytes.

deskfarm's time runs from `Farm.publish` until the replica's proxy has had its server load the
files. The trainer, the scheduler, the proxy and MinIO are separate processes, and the server is
scripted, so neither time includes vLLM reading the files. The SDK moves the bytes in
parallel, with no scheduler between and no check of what arrives. It does so in two ways, as one
object in parts and as an object for each part, and the faster way is the one to beat.
"""

import argparse
import filecmp
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import httpx
import numpy as np
from minio import Minio
from urllib3 import BaseHTTPResponse

import deskfarm
from benchmarks import rig
from benchmarks.meter import Meter, Spent
from deskfarm.client.direct_uploads import DirectUploads
from deskfarm.core.limits import MIB
from deskfarm.core.settings import Settings
from deskfarm.local import handshake
from deskfarm.store import open_store
from deskfarm.store.chunking import in_parallel
from tests.support.desktops import eventually
from tests.support.farm import TOKENS, running_redis
from tests.support.minio import ACCESS_KEY, SECRET_KEY, MinioServer
from tests.support.model import MODEL
from tests.support.weights import FILES, ScriptedVllm, write_weights

TARGET = 1.5
STREAMS, PART_BYTES = 8, 16 * MIB
TENSOR_BYTES = 4 * MIB
BUCKET, OURS = "farm", "deskfarm"


class IdleVllm(ScriptedVllm):
    """Agrees to every change of weights, and reads none."""

    def reload(self, source: str) -> None:
        pass


def write_model(folder: Path, size: int) -> Path:
    random = np.random.default_rng(0)
    shape = [TENSOR_BYTES // 2048, 1024]
    tensors = {
        f"model.layers.{number}.weight": ("BF16", shape, random.bytes(TENSOR_BYTES))
        for number in range(size // TENSOR_BYTES)
    }
    return Path(write_weights(folder, "full", tensors))


def change_every_tensor(source: Path) -> None:
    """No chunk is then in the store yet. The file is flushed, so that no way pays for that."""
    with source.open("r+b", buffering=0) as file:
        for end in range(source.stat().st_size, TENSOR_BYTES, -TENSOR_BYTES):
            os.pwrite(file.fileno(), os.urandom(16), end - 16)
        os.fsync(file.fileno())


def as_one_object(client: Minio, source: Path, target: Path) -> None:
    key, size = "plain/whole", source.stat().st_size
    client.fput_object(BUCKET, key, str(source), part_size=PART_BYTES, num_parallel_uploads=STREAMS)

    def fetch(start: int) -> BaseHTTPResponse:
        return client.get_object(BUCKET, key, offset=start, length=min(PART_BYTES, size - start))

    download(fetch, size, target)


def as_many_objects(client: Minio, source: Path, target: Path) -> None:
    size = source.stat().st_size

    def upload(start: int) -> None:
        with source.open("rb") as file:
            file.seek(start)
            length = min(PART_BYTES, size - start)
            client.put_object(BUCKET, f"plain/{start}", file, length, part_size=PART_BYTES)

    in_parallel(upload, range(0, size, PART_BYTES), STREAMS)
    download(lambda start: client.get_object(BUCKET, f"plain/{start}"), size, target)


def download(fetch: Callable[[int], BaseHTTPResponse], size: int, target: Path) -> None:
    def write(start: int) -> None:
        reply = fetch(start)
        with target.open("r+b") as file:
            file.seek(start)
            file.writelines(reply.stream(MIB))
        reply.release_conn()

    target.touch()
    in_parallel(write, range(0, size, PART_BYTES), STREAMS)


def with_deskfarm(farm: deskfarm.Farm, replica: httpx.Client, folder: Path) -> None:
    ref = farm.publish("tuned", folder, base=MODEL).ref
    replica.put(f"/v1/weights/{ref}").raise_for_status()


def level_memory(source: Path, scratch: Path) -> None:
    """No way should be alone in finding pages that were just freed, which a virtual machine fills
    several times faster than others.
    """
    shutil.copyfile(source, scratch)
    scratch.unlink()


@contextmanager
def service(settings: Settings, health: str, module: str, *arguments: object) -> Iterator[str]:
    """Runs one of the farm's programs, and gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    program = [sys.executable, "-m", module, "--host=127.0.0.1", f"--port={port}", *arguments]
    with subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", *map(str, program)],
        env=os.environ | handshake.to_environment(settings),
        stderr=subprocess.DEVNULL,
    ) as process:

        def answers() -> bool:
            try:
                return httpx.get(url + health, trust_env=False).is_success
            except httpx.TransportError:
                return False

        try:
            eventually(answers)
            yield url
        finally:
            process.kill()


def measure(
    program: str, home: Path, size: int, rounds: int, *, relay: bool
) -> dict[str, list[Spent]]:
    with ExitStack() as stack:
        meter = stack.enter_context(closing(Meter()))
        minio = MinioServer(program, home, log=subprocess.DEVNULL)
        stack.callback(minio.kill)
        folder = write_model(home / "trained", size)
        source, copy = folder / FILES["full"], home / "copy"
        # The proxy compares only headers with the base model's, so the folder can be its own base.
        vllm = stack.enter_context(IdleVllm(root=str(folder)))
        redis = stack.enter_context(running_redis())
        given = {"token": TOKENS["admin"], "redis_url": redis.url, **minio.settings(BUCKET)}
        settings = Settings(home=home, **given)
        url = stack.enter_context(service(settings, "/healthz", "deskfarm.scheduler"))
        proxy = stack.enter_context(
            service(settings, "/health", "deskfarm.inference.weights", vllm.url, home)
        )
        replica = stack.enter_context(httpx.Client(base_url=proxy, timeout=3600, trust_env=False))
        farm = stack.enter_context(deskfarm.connect(url, TOKENS["admin"]))
        if relay:
            stack.enter_context(mock.patch.object(DirectUploads, "is_paused", True))
        address = minio.url.removeprefix("http://")
        client = Minio(address, access_key=ACCESS_KEY, secret_key=SECRET_KEY, secure=False)
        store = open_store(settings)

        spent = defaultdict[str, list[Spent]](list)
        for number in range(rounds + 1):
            change_every_tensor(source)
            served = home / "published" / f"tuned@{number + 1}" / FILES["full"]
            ways = [
                ("SDK, one object", partial(as_one_object, client, source, copy), copy),
                ("SDK, many objects", partial(as_many_objects, client, source, copy), copy),
                (OURS, partial(with_deskfarm, farm, replica, folder), served),
            ]
            first = number % len(ways)
            for name, move, arrived in ways[first:] + ways[:first]:
                level_memory(source, home / "scratch")
                with meter.adding(its := Spent(), 1):
                    move()
                spent[name].append(its)
                if not filecmp.cmp(source, arrived, shallow=False):
                    raise SystemExit(
                        f"{name}: the bytes that arrived are not those that were sent."
                    )
                arrived.unlink()  # Or the next way would pay for writing it to the disk.
                store.delete_all("plain")
            farm.withdraw("tuned", number + 1)
    # The first round opens connections, and grows each process to its size.
    return {name: each[1:] for name, each in spent.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=512, help="the size of the weights")
    parser.add_argument("--rounds", type=int, default=3, help="each way begins one in three")
    parser.add_argument("--relay", action="store_true", help="as a client that cannot reach MinIO")
    args = parser.parse_args()
    if args.mib * MIB < TENSOR_BYTES or args.rounds < 1:
        parser.error(f"give at least {TENSOR_BYTES // MIB} MiB, and one round")
    program = os.environ.get("DESKFARM_TEST_MINIO") or shutil.which("minio")
    if not program:
        raise SystemExit("Put `minio` on PATH, or name it in DESKFARM_TEST_MINIO.")
    print(f"{args.mib} MiB, the median of {args.rounds} rounds, on {rig.machine()}")
    with tempfile.TemporaryDirectory() as home:
        spent = measure(program, Path(home), args.mib * MIB, args.rounds, relay=args.relay)

    wall = {name: statistics.median(s.wall for s in each) for name, each in spent.items()}
    cpu = {name: statistics.median(s.cpu for s in each) for name, each in spent.items()}
    fastest = min(spent.keys() - {OURS}, key=wall.__getitem__)
    ratio, cpu_ratio = (figure[OURS] / figure[fastest] for figure in (wall, cpu))
    rig.table(
        ("", "Seconds", "Range", "CPU-seconds"),
        *((name, f"{wall[name]:.2f}", span(spent[name]), f"{cpu[name]:.2f}") for name in spent),
        ("Ratio to the faster", f"{ratio:.2f}", "", f"{cpu_ratio:.2f}"),
    )
    rig.require({f"a publish in at most {TARGET}x the SDK's time": ratio <= TARGET})


def span(rounds: list[Spent]) -> str:
    seconds = [each.wall for each in rounds]
    return f"{min(seconds):.2f} to {max(seconds):.2f}"


if __name__ == "__main__":
    main()
