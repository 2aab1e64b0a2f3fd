"""What vLLM's log says of memory, and which of the farm's settings to change for it."""

import math
import re

UTILIZATION = "--gpu-memory-utilization"
_REMEDIES = {
    r"is less than desired GPU memory utilization": (
        "Other processes hold that GPU: stop them, choose another with CUDA_VISIBLE_DEVICES, or "
        f"lower {UTILIZATION} in policy.server_args."
    ),
    r"exceeds available Mamba cache blocks": "Lower --max-num-seqs in policy.server_args.",
    r"larger than the available KV cache memory": (
        f"In policy.server_args, lower --max-model-len or raise {UTILIZATION}. On a CPU, raise "
        "VLLM_CPU_KVCACHE_SPACE."
    ),
    r"No available memory for the cache|Cannot auto-fit|Failed to load model - not enough GPU": (
        "The model leaves no room for a cache: give it more GPUs, as with "
        "policy.server_args=[--tensor-parallel-size=2]."
    ),
    r"CUDA out of memory": (
        f"In policy.server_args, lower {UTILIZATION} or --max-num-seqs, or raise "
        "--tensor-parallel-size."
    ),
}
KILLED = "if the host had no memory left, lower `concurrency`, or vLLM's --mm-processor-cache-gb"
_SHORTENED = re.compile(r"Auto-fit max_model_len: reduced from (\d+) to (\d+)")
_CROWDED = re.compile(r"Free memory on device \S+ \(([\d.]+)/([\d.]+) GiB\) on startup is less")
_HEADROOM = 0.08
"""The share of a GPU that vLLM's own default leaves alone."""
_LEAST_SHARE = 0.1


def free_share(log: str) -> float | None:
    """The utilization that fits, if vLLM refused a GPU because other processes hold some of it."""
    shares = [float(free) / float(total) for free, total in _CROWDED.findall(log)]
    share = math.floor(100 * (min(shares, default=0) - _HEADROOM)) / 100
    return share if share >= _LEAST_SHARE else None


def remedy(log: str) -> str | None:
    return next((text for sign, text in _REMEDIES.items() if re.search(sign, log)), None)


def shortened_context(log: str) -> str | None:
    """A prompt that is too long ends its episode, so the user has to know of a shorter context."""
    if not (found := _SHORTENED.search(log)):
        return None
    return (
        f"vLLM has the memory for {int(found[2]):,} of the model's {int(found[1]):,} tokens of "
        "context. A longer prompt ends its episode as context_full"
    )
