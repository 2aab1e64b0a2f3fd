"""How many bytes the learner, vLLM and the files take, each by the name that the plan prints."""

from dataclasses import dataclass

from deskfarm.inference.serving.command import GPU_SEQUENCES, LOADED_ADAPTERS
from deskfarm.inference.weights.loader import KEPT
from deskfarm.training.learner.sizes import FEATURE_CACHE_BYTES, LOGIT_TOKENS, is_bfloat16
from deskfarm.training.memory.inputs import GIB, Machine, ModelShape
from deskfarm.training.memory.workload import Workload

Needs = dict[str, int]

_FLOAT32, _BFLOAT16 = 4, 2
_LOGIT_BYTES = 16
"""A logit is held as it was computed, in float32, as a logprob and as a gradient."""
CUDA_BYTES = 2 * GIB
"""A process's CUDA context, with the buffers of NCCL and cuBLAS."""
_CPU_PROCESS_BYTES, _GPU_PROCESS_BYTES = GIB // 2, 3 * GIB
"""The host memory of Python and PyTorch's libraries."""

_SERVER_BYTES = 3 * GIB
"""vLLM's context and CUDA graphs, or on a CPU its processes."""
_SERVER_PASS_TOKENS = 16_384
"""vLLM sets memory aside for its largest pass, which on Qwen is one image of this many tokens."""
_SERVER_HOST_BYTES = 12 * GIB
"""Beside a GPU, vLLM's processes have two caches of processed images, of 4 GiB each."""
_SERVER_CPU_CACHE_BYTES = GIB


@dataclass(frozen=True)
class Passes:
    """How examples go through the model."""

    tokens: int
    """The length of the longest example."""
    micro_batch: int
    recompute: bool


@dataclass(frozen=True)
class Estimates:
    shape: ModelShape
    work: Workload
    machine: Machine

    @property
    def is_lora(self) -> bool:
        return self.work.learner.method == "lora"

    @property
    def rank(self) -> int:
        return self.shape.start_rank or self.work.learner.lora.rank

    @property
    def trainable(self) -> int:
        if self.is_lora:
            return self.rank * self.shape.lora_width
        return self.shape.parameters - self._frozen

    def learner(self, processes: int, passes: Passes) -> Needs:
        """What one process holds on its device."""
        shards = self._shards(processes)
        # DDP keeps a second copy of the gradients, in the buckets that it reduces.
        gradients = 2 if processes > shards else 1
        return {
            "weights": (_FLOAT32 * self.trainable + self._bytes * self._frozen) // shards,
            "gradients": gradients * _FLOAT32 * self.trainable // shards,
            "optimiser": 2 * _FLOAT32 * self.trainable // shards,
            "working copies": self._working_copies(is_sharded=shards > 1),
            "activations": self.activations(passes),
            "CUDA": CUDA_BYTES if self.machine.gpus else 0,
        }

    def activations(self, passes: Passes) -> int:
        shape, tokens = self.shape, max(passes.tokens, passes.micro_batch)
        # A layer keeps about one number for each input and output, and its norms work in float32.
        number = self._bytes + 2
        is_slow = shape.linear_attention_layers and not self.machine.has_fast_kernels
        towers = [(shape.layers, shape.layer_width * number * (2 if is_slow else 1))]
        if self._trains_vision:
            towers.append((shape.vision_layers, shape.vision_width * number))
        if passes.recompute:
            # Each layer's input stays, and one layer at a time has activations and their gradients.
            inputs = shape.layers * shape.hidden * self._bytes
            inputs += sum(layers * each // 16 for layers, each in towers[1:])
            a_token = inputs + max(each for _, each in towers) * 3 // 2
        else:
            a_token = sum(layers * each for layers, each in towers)
        # Only a row that branches has a mask, and no such row is longer than a micro-batch.
        mask = 0 if shape.linear_attention_layers else passes.micro_batch**2 * (1 + self._bytes)
        return tokens * a_token + mask + LOGIT_TOKENS * shape.vocabulary * _LOGIT_BYTES

    def host(self, processes: int, passes: Passes) -> Needs:
        """What the whole job holds in host memory. On a CPU, that includes the learners."""
        shape, on_gpu = self.shape, bool(self.machine.gpus)
        learner = {} if on_gpu else self.learner(processes, passes)
        copies = processes // self._shards(processes)
        images = 0 if self._trains_vision else self.work.batch_images
        features = images * shape.image_tokens * shape.feature_width * self._bytes
        # Processes share the pages of the files that they map, until they change the weights.
        is_changed = shape.stored_bytes != self._bytes or (shape.start_rank and not self.is_lora)
        loaded = processes if is_changed and (on_gpu or copies < processes) else 0
        return {name: size * processes for name, size in learner.items()} | {
            "reference model": _FLOAT32 * self.trainable * copies * self.work.has_reference,
            "image features": min(features, processes * FEATURE_CACHE_BYTES),
            "loading and export": max(loaded * shape.parameters * self._bytes, self.export_bytes),
            "processes": processes * (_GPU_PROCESS_BYTES if on_gpu else _CPU_PROCESS_BYTES),
            "vLLM": self._server_host(),
        }

    def server(self, shards: int, context: int) -> Needs:
        """The least with which vLLM starts, on each of its GPUs."""
        shape = self.shape
        adapters = LOADED_ADAPTERS * self.trainable if self.is_lora else 0
        a_pass = _SERVER_PASS_TOKENS * shape.layer_width * _BFLOAT16 // shards
        logits = GPU_SEQUENCES * shape.vocabulary * _LOGIT_BYTES
        # It refuses to start without a block of state for each sequence that it may run. A block
        # spans as many layers as have full attention.
        full_layers = max(1, shape.layers - shape.linear_attention_layers)
        block = shape.state_bytes * full_layers // max(1, shape.linear_attention_layers)
        cache = max(self.request_bytes(context), GPU_SEQUENCES * block) * 11 // 10
        return {
            "vLLM's weights": (shape.parameters + adapters) * _BFLOAT16 // shards,
            "vLLM's passes": _SERVER_BYTES + a_pass + logits,
            "vLLM's cache": cache // min(shards, shape.key_value_heads),
        }

    def request_bytes(self, tokens: int) -> int:
        """The cache of one request. With prefix caching, it has its state twice."""
        return tokens * self.shape.cache_width * _BFLOAT16 + 2 * self.shape.state_bytes

    @property
    def export_bytes(self) -> int:
        return self.trainable * _FLOAT32 if self.is_lora else self.shape.parameters * self._bytes

    @property
    def checkpoint_bytes(self) -> int:
        """The weights that learn and Adam's two moments, with the exported model."""
        return 3 * _FLOAT32 * self.trainable + self.export_bytes

    def store(self) -> Needs:
        return {
            "checkpoints": self.work.checkpoints * self.checkpoint_bytes,
            "stored models": self.work.models * self.export_bytes,
        }

    def scratch(self) -> Needs:
        return {"a checkpoint on its way": self.checkpoint_bytes}

    def downloads(self) -> Needs:
        size = self.shape.parameters * self.shape.stored_bytes
        return {"the model's download": 0 if self.shape.is_downloaded else size}

    def server_copies(self) -> Needs:
        copies = KEPT[self.work.learner.method] + 1 if self.machine.server_home else 0
        return {"vLLM's copies": copies * self.export_bytes}

    @property
    def _bytes(self) -> int:
        """The size of a number in the learner's arithmetic."""
        is_half = is_bfloat16(self.work.learner, on_gpu=bool(self.machine.gpus))
        return _BFLOAT16 if is_half else _FLOAT32

    @property
    def _trains_vision(self) -> bool:
        return self.work.learner.train_vision and not self.is_lora

    @property
    def _frozen(self) -> int:
        if self.is_lora:
            return self.shape.parameters
        return 0 if self._trains_vision else self.shape.vision_parameters

    def _shards(self, processes: int) -> int:
        return processes if self.work.learner.fsdp else 1

    def _working_copies(self, *, is_sharded: bool) -> int:
        """Autocast copies every weight that learns. FSDP gathers its root unit and two layers, and
        holds their whole gradients, which it reduces in float32.
        """
        if not is_sharded:
            return self.trainable * _BFLOAT16 if self._bytes == _BFLOAT16 else 0
        shape = self.shape
        root = shape.parameters - shape.layer_parameters
        gathered = root + 2 * shape.layer_parameters // shape.layers
        if self.is_lora:  # The root is gathered into one buffer, and then copied out of it.
            return (gathered + root) * self._bytes
        return gathered * self._bytes + (gathered - self._frozen) * (self._bytes + _FLOAT32)

    def _server_host(self) -> int:
        if self.machine.server_home is None:
            return 0
        if self.machine.gpus:
            return _SERVER_HOST_BYTES
        return _SERVER_BYTES + _SERVER_CPU_CACHE_BYTES + self.shape.parameters * _FLOAT32
