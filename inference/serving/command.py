"""The command line and the environment of the farm's own vLLM. Nothing here does I/O."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from deskfarm.core.spec import AgentSpec, PolicySpec

_PRIVATE = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # Without these, vLLM finds its address by opening a socket to a public one, and listens there.
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOOPBACK_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}

# vLLM would take most of the memory and spin on every core, and the desktops need both.
_SHARED_CPU = {
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_WAIT_POLICY": "PASSIVE",
    # With its worker in another process, the engine would spin on a core while it waits for it.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}

GPU_SEQUENCES = 128
"""vLLM's default is up to 1,024, and it refuses a model with linear attention, such as Qwen3.5,
unless its cache has a state for each. With screenshots, the cache holds fewer requests than this.
"""
LOADED_ADAPTERS = 4
"""Enough for the versions of a training run that are in flight at once, and for an evaluation."""
CPU_LORA_RANK = 16
CPU_TOKENS = 512
CPU_REPLY_CAP = json.dumps({"max_new_tokens": CPU_TOKENS})

# These would cut a screenshot into 13 tiles, each of which takes a CPU some seconds.
_TILING_MODELS = ("SmolVLM-256M", "SmolVLM-500M")
_ONE_TILE = json.dumps({"size": {"longest_edge": 512}, "do_image_splitting": False})

_LARGE_IMAGE_MODELS = re.compile(r"qwen3(-vl|\.5)", re.IGNORECASE)
_SCREEN = {"width": 3840, "height": 2160}
"""vLLM sets memory aside for the largest image that a model takes, which for these is 4096x4096,
and on a 24 GB GPU that comes out of a small cache. This size changes only that measurement. For a
model that tiles its images, it would also lower the size of image that the server accepts.
"""

_ADAPTERS = {"--enable-lora": None, "--max-lora-rank": "64", "--max-loras": str(LOADED_ADAPTERS)}

_SHORT_FLAGS = {
    "-tp": "--tensor-parallel-size",
    "-pp": "--pipeline-parallel-size",
    "-dp": "--data-parallel-size",
}


def environment(
    inherited: Mapping[str, str], cores: int | None, words: Sequence[str] = ()
) -> dict[str, str]:
    """`cores` is for a machine without an accelerator, and `words` are the server's arguments."""
    cpu = {} if cores is None else {**_SHARED_CPU, "OMP_NUM_THREADS": str(cores)}
    if value(words, "--kv-cache-memory-bytes"):
        cpu.pop("VLLM_CPU_KVCACHE_SPACE", None)  # The variable would win over the argument.
    variables = {**_PRIVATE, **cpu, **inherited}
    # The farm would not know this key.
    variables.pop("VLLM_API_KEY", None)
    return variables


def weights_environment(spec: PolicySpec) -> dict[str, str]:
    """What turns on the routes that load published weights."""
    # A reload forgets the revision, so the base model would come back as another.
    can_reload = "--revision" not in map(_flag, spec.server_args)
    return {"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1", "VLLM_SERVER_DEV_MODE": str(int(can_reload))}


def arguments(spec: PolicySpec, agent: AgentSpec, port: int, *, on_cpu: bool) -> list[str]:
    is_large = _LARGE_IMAGE_MODELS.search(spec.model or "")
    images = {"count": agent.max_images, **_SCREEN} if is_large else agent.max_images
    ours: dict[str, str | None] = {
        "--host": "127.0.0.1",
        "--port": str(port),
        "--limit-mm-per-prompt": json.dumps({"image": images, "video": 0}),
        # Otherwise it refuses to start unless the cache holds the model's whole context.
        "--max-model-len": "auto",
        "--max-num-seqs": str(GPU_SEQUENCES),
        "--enable-prefix-caching": None,
        "--enable-prompt-tokens-details": None,
        # Sample as the run says and not as the model's files do, and record those very odds.
        "--generation-config": "vllm",
        "--logprobs-mode": "processed_logprobs",
    }
    if spec.weights:
        ours |= _ADAPTERS
    if on_cpu:
        ours |= _for_a_cpu(spec)
    theirs = {_flag(word) for word in spec.server_args}
    kept = [w for flag, given in ours.items() if flag not in theirs for w in (flag, given) if w]
    return ["serve", spec.model or "", *kept, *spec.server_args]


def _for_a_cpu(spec: PolicySpec) -> dict[str, str | None]:
    flags = {"--dtype": "float32", "--enforce-eager": None, "--max-num-seqs": "8"}
    if spec.max_tokens is None and spec.default_sampling.max_tokens > CPU_TOKENS:
        # A model that rambles would outlast `policy.timeout`, and stop the run.
        flags["--override-generation-config"] = CPU_REPLY_CAP
    if spec.weights:
        # A CPU copies the adapter for each token, padded to this rank whatever its own.
        flags["--max-lora-rank"] = str(CPU_LORA_RANK)
    if any(name in (spec.model or "") for name in _TILING_MODELS):
        flags["--mm-processor-kwargs"] = _ONE_TILE
    return flags


def address(words: Sequence[str]) -> tuple[str, str]:
    """The host and port on which a server with these arguments listens."""
    return value(words, "--host") or "", value(words, "--port") or ""


def base_url(words: Sequence[str]) -> str:
    """Where a server with these arguments answers."""
    host, port = address(words)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"


def value(words: Sequence[str], flag: str) -> str | None:
    """The last value that these arguments give a flag as a whole, and not key by key."""
    values = [
        word.partition("=")[2] or after
        for word, after in pairwise([*words, ""])
        if _flag(word) == flag and "." not in word.partition("=")[0]
    ]
    return values[-1] if values else None


def _flag(word: str) -> str:
    """vLLM also takes `--a_b`, `--a-b=1`, `--a-b.key` and `--no-a-b` for `--a-b`."""
    flag = word.partition("=")[0].partition(".")[0].replace("_", "-").replace("--no-", "--", 1)
    return _SHORT_FLAGS.get(flag, flag)
