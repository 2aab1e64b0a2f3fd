"""Running a real `vllm serve` for the length of a run."""

import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, PolicySpec
from deskfarm.inference.api_errors import is_engine_dead
from deskfarm.inference.connection import Endpoint
from deskfarm.inference.serving import command, memory
from deskfarm.inference.serving.supervisor import AwaitDeath, kept_running
from deskfarm.runtime.listening import listen
from deskfarm.runtime.packages import Say
from deskfarm.runtime.polling import poll
from deskfarm.store import open_store
from deskfarm.store.weights import Catalog

START_SECONDS = 3600
"""A first start downloads the weights."""
_STOP_SECONDS = 15
_POLL_SECONDS = 0.1
_START_POLL_SECONDS = 0.5
_HEALTH_SECONDS = 5
_FAILED_CHECKS = 3
_TAIL_LINES = 10
_ERROR = re.compile(r"^(?:(?! WARNING ).)*?\b(\w+Error: .*)")
"""vLLM's warnings also name errors, which they say might come."""

# vLLM is several processes. A shell in their group waits on a pipe that only we hold, and ends the
# group when that closes, as it does however we end. The pause lets vLLM free its shared memory.
# The first argument is a folder that goes with the server.
_WATCHDOG = """
exec 3<&0
(trap "" TERM; read _ <&3; kill -TERM 0; sleep 3; rm -rf -- "$1"; kill -KILL 0) &
shift
exec "$@" </dev/null 3<&-
"""

_ACCELERATORS = ("nvidiactl", "kfd", "dxg", "accel*", "neuron*", "vfio/[0-9]*")


@contextmanager
def serve(
    spec: PolicySpec,
    agent: AgentSpec,
    settings: Settings,
    say: Say,
    inherited: Mapping[str, str] = os.environ,
) -> Iterator[str]:
    """Start vLLM, give its URL once it answers, and start it again there if it dies."""
    program = _find(settings.vllm)
    on_cpu, port = is_on_cpu(), _free_port()
    cores = len(os.sched_getaffinity(0))
    arguments = command.arguments(spec, agent, port, on_cpu=on_cpu)
    environment = command.environment(inherited, cores if on_cpu else None, arguments)
    url = command.base_url(arguments)
    environment |= command.weights_environment(spec) if spec.weights else {}
    stem, starts = f"vllm-{time.strftime('%Y%m%d-%H%M%S')}-{port}", itertools.count()

    @contextmanager
    def start(stopping: threading.Event) -> Iterator[AwaitDeath]:
        restart = next(starts)
        log = settings.home / "logs" / f"{stem}{f'-{restart}' if restart else ''}.log"
        with ExitStack() as stack:
            try:
                await_death = stack.enter_context(launch(stopping, log, restart))
            except BadInput:
                # Only vLLM knows which GPUs it takes. A restart keeps the first start's share.
                may_choose = not restart and not command.value(arguments, memory.UTILIZATION)
                if not may_choose or not (share := memory.free_share(_text(log))):
                    raise
                say(f"Other processes hold part of the GPU, so vLLM gets {share:.0%} of it")
                arguments.append(f"{memory.UTILIZATION}={share}")
                await_death = stack.enter_context(launch(stopping, log, restart))
            yield await_death

    @contextmanager
    def launch(stopping: threading.Event, log: Path, restart: int) -> Iterator[AwaitDeath]:
        say(f"Starting vLLM with {spec.model}, which takes minutes. Its log is {log}")
        if command.CPU_REPLY_CAP in arguments and not restart:
            cap = command.CPU_TOKENS
            say(f"There is no GPU, so replies end at {cap} tokens: see policy.max_tokens")
        log.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            scratch = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="vllm-", dir=settings.home)
            )
            words = [scratch, program, *arguments]
            if spec.weights:
                private = stack.enter_context(_behind_a_proxy(arguments, settings, Path(scratch)))
                words += ["--uds", str(private)]
            vllm = stack.enter_context(_with_watchdog(words, environment, log))
            if not _await_health(vllm, url, stopping):
                code = vllm.returncode
                how = f"did not answer in {START_SECONDS} s" if code is None else _ending(code)
                raise BadInput(
                    f"It {how} while starting: {_last_error(log)}"
                    if restart
                    else f"policy.model: vLLM {how} while starting {spec.model}: check the name "
                    f"and policy.server_args. From {log}:\n{_excerpt(log)}{_remedy(log)}"
                )
            if shortened := memory.shortened_context(_text(log)):
                say(shortened)
            say(f"vLLM is ready at {url}")
            yield partial(_await_death, vllm, url, log, stopping)

    with kept_running(start, url, say):
        yield url


def server_command(spec: PolicySpec, agent: AgentSpec) -> list[str]:
    """The arguments that `serve` would give vLLM, on no port in particular."""
    return command.arguments(spec, agent, 0, on_cpu=is_on_cpu())


@contextmanager
def _behind_a_proxy(arguments: Sequence[str], settings: Settings, copies: Path) -> Iterator[Path]:
    """The proxy takes vLLM's port, and vLLM gets a socket that no other user can reach."""
    from deskfarm.inference.weights import proxy  # Only such a run pays for importing FastAPI.

    host, port = command.address(arguments)
    if not port.isdecimal():
        raise BadInput(f"policy.server_args: --port {port} is not a number")
    # In /tmp, since a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="deskfarm-vllm-", dir="/tmp") as folder:
        private = Path(folder, "vllm.sock")
        app = proxy.create_proxy(private, Catalog(open_store(settings)), copies, key=None)
        with listen(host, int(port)) as listener, proxy.proxying(app, listener):
            yield private


def is_on_cpu() -> bool:
    return not any(any(Path("/dev").glob(pattern)) for pattern in _ACCELERATORS)


def _find(name: str) -> str:
    # An environment that was never activated has its programs beside its Python.
    path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    program = shutil.which(Path(name).expanduser(), path=path)
    if program is None:
        raise BadInput(
            f"policy=vllm needs the program {name}, which was not found: run `pip install vllm`, "
            "or set DESKFARM_VLLM to its path. For a server that is already running, use "
            "policy=openai policy.url=URL"
        )
    return str(program)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def _with_watchdog(
    words: Sequence[str], environment: dict[str, str], log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "vllm", *words],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    with process:
        try:
            yield process
        finally:
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        with suppress(subprocess.TimeoutExpired):
            process.terminate()
            process.wait(_STOP_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # A GPU's memory is free only once the last of them has gone.
        poll(lambda: not _is_running(process.pid), timeout=_STOP_SECONDS, interval=_POLL_SECONDS)


def _is_running(group: int) -> bool:
    """Zombies do not count, since a container's first process may never reap them."""
    for pid in filter(str.isdigit, (entry.name for entry in Path("/proc").iterdir())):
        with suppress(OSError, ValueError):
            stat = Path(f"/proc/{pid}/stat").read_bytes()
            state, _, its_group = stat.rpartition(b")")[2].split()[:3]
            if int(its_group) == group and state != b"Z":
                return True
    return False


def _health(url: str) -> int | None:
    """The status of the server's health check, if it answers."""
    with suppress(httpx.RequestError), httpx.Client(**Endpoint(url).client_options(5)) as client:
        return client.get(url.removesuffix("/v1") + "/health").status_code
    return None


def _await_health(vllm: subprocess.Popen[bytes], url: str, stopping: threading.Event) -> bool:
    def has_ended() -> bool:
        return vllm.poll() is not None or stopping.is_set()

    def is_decided() -> bool:
        return has_ended() or _health(url) == httpx.codes.OK

    decided = poll(
        is_decided, timeout=START_SECONDS, interval=_START_POLL_SECONDS, sleep=stopping.wait
    )
    return decided and not has_ended()


def _await_death(
    vllm: subprocess.Popen[bytes], url: str, log: Path, stopping: threading.Event
) -> str:
    """The server may outlive its engine, and then answers 5xx. A busy one is only silent."""
    failures, checked = 0, time.monotonic()
    while vllm.poll() is None and failures < _FAILED_CHECKS and not stopping.wait(_POLL_SECONDS):
        if time.monotonic() - checked > _HEALTH_SECONDS:
            failures = failures + 1 if httpx.codes.is_server_error(_health(url) or 0) else 0
            checked = time.monotonic()
    how = "lost its engine" if vllm.returncode is None else _ending(vllm.returncode)
    return f"It {how}: {_last_error(log)}"


def _ending(code: int) -> str:
    if code == -signal.SIGKILL:
        return f"was killed by signal {-code} ({memory.KILLED})"
    return f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"


def _last_error(log: Path) -> str:
    """vLLM's last words are that its engine died, and the cause comes before them."""
    lines = reversed(_text(log).splitlines())
    errors = (found[1] for line in lines if (found := _ERROR.search(line)))
    error = next((each for each in errors if not is_engine_dead(each)), None)
    return f"see {log}" + (f", which has {error:.200}" if error else "") + _remedy(log)


def _text(log: Path) -> str:
    """Empty if the server failed before it had a log."""
    return log.read_text(errors="replace") if log.exists() else ""


def _remedy(log: Path) -> str:
    remedy = memory.remedy(_text(log))
    return f"\n{remedy}" if remedy else ""


def _excerpt(log: Path) -> str:
    """The end of the log, and its first error: each process then adds a traceback of its own."""
    lines = _text(log).splitlines()
    earlier, tail = lines[:-_TAIL_LINES], lines[-_TAIL_LINES:]
    first = next(([line, "..."] for line in earlier if _ERROR.search(line)), [])
    return "\n".join(line[:1000] for line in first + tail)
