"""Chooses the GPUs, the context, recomputation and the micro-batch. Nothing here does I/O.

Whatever the user has set stays. Of the rest, the plan wants first to hold the longest example, then
GPUs that vLLM and the learner do not share, then many processes, and last a fast pass.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from deskfarm.core.errors import BadInput
from deskfarm.inference.serving import command
from deskfarm.training.memory.budgets import Budget, Layout, MemoryPlan, name_gpus
from deskfarm.training.memory.estimates import CUDA_BYTES, Estimates, Needs, Passes
from deskfarm.training.memory.inputs import GIB, Situation
from deskfarm.training.memory.server_flags import ServerFlags
from deskfarm.training.memory.workload import TOKEN_STEP, workload_of
from deskfarm.training.spec import SftSpec, TrainSpec

# Larger micro-batches are no faster.
_GPU_MICRO_BATCHES, _CPU_MICRO_BATCHES = (8192, 4096, 2048, 1024), (1024,)
_SERVER_GPUS = (1, 2, 4, 8)
_AMPLE_CONTEXT = 16_384
"""A prompt past vLLM's context ends its episode, so a short estimate is not taken at its word."""
_USABLE = 0.95
"""The share of a GPU's free memory that is planned. The allocator's gaps take the rest."""
_MOST_UTILIZATION = 0.9
_CACHES_SHARE = 0.75
"""How much of what is left on a shared GPU goes to vLLM's cache."""
_ROOMY_REQUESTS = 16
"""Recomputation stays on unless vLLM has the cache for this many requests without it."""


def plan_memory(spec: SftSpec | TrainSpec, situation: Situation) -> MemoryPlan:
    """Returns the best plan that fits, or else the one that comes nearest."""
    flags = ServerFlags.of(spec.policy.server_args if isinstance(spec, TrainSpec) else [])
    work = workload_of(spec, situation)
    planner = _Planner(Estimates(situation.shape, work, situation.machine), flags)
    layout, tokens = planner.layout_and_tokens()
    return planner.plan(layout, planner.fastest(layout, tokens))


class _Planner:
    def __init__(self, estimates: Estimates, flags: ServerFlags) -> None:
        self._sizes = estimates
        self._flags = flags
        self._machine = machine = estimates.machine
        self._learner = learner = estimates.work.learner
        self._has_server = machine.server_home is not None
        self._given_context = max(flags.max_model_len or 0, 0)
        ample = _AMPLE_CONTEXT if machine.gpus and self._has_server else 0
        longest = max(estimates.work.longest_tokens, ample)
        self._longest = min(longest, self._given_context or estimates.shape.context)
        self._usual = min(estimates.work.usual_tokens, self._longest)
        sizes = _GPU_MICRO_BATCHES if machine.gpus else _CPU_MICRO_BATCHES
        self._micro_batches = (learner.micro_batch,) if learner.micro_batch else sizes
        self._recomputes = (False, True) if learner.recompute is None else (learner.recompute,)

    def layout_and_tokens(self) -> tuple[Layout, int]:
        leanest = self._leanest(self._usual)
        shortages = {layout: self._shortage(layout, leanest) for layout in self._layouts()}
        usable = [layout for layout, shortage in shortages.items() if not shortage]
        for tokens in range(self._longest, self._usual, -TOKEN_STEP):
            for layout in usable:
                if not self._shortage(layout, self._leanest(tokens)):
                    return layout, tokens
        return min(shortages, key=shortages.__getitem__), self._usual

    def fastest(self, layout: Layout, tokens: int) -> Passes:
        for recompute in self._recomputes:
            for micro_batch in self._micro_batches:
                passes = Passes(tokens, micro_batch, recompute)
                is_last_resort = recompute == self._recomputes[-1]
                if not self._shortage(layout, passes) and (
                    is_last_resort or self._is_roomy(layout, passes)
                ):
                    return passes
        return self._leanest(tokens)

    def plan(self, layout: Layout, passes: Passes) -> MemoryPlan:
        budgets = [*self._memory(layout, passes, self._server(layout, passes)), *self._disks()]
        return MemoryPlan(
            layout=layout,
            passes=passes,
            budgets=budgets,
            server_arguments=self._server_arguments(layout, passes) if self._has_server else (),
            learner_share=self._learner_share(layout, passes),
            notes=list(self._notes(layout, passes)),
        )

    def _leanest(self, tokens: int) -> Passes:
        return Passes(tokens, self._micro_batches[-1], self._recomputes[-1])

    def _layouts(self) -> list[Layout]:
        """Every way to give out the GPUs, the best first."""
        gpus, wanted = self._machine.gpus, self._learner.processes
        if not gpus:
            return [Layout(wanted or 1)]
        if wanted and wanted > len(gpus):
            raise BadInput(
                f"learner.processes is {wanted}, and there are {len(gpus)} GPUs: leave it out, "
                "and the plan chooses. On a cluster, --gpus gives the job more"
            )
        named = self._flags.devices(gpus)
        ranked = sorted(range(len(gpus)), key=lambda n: (n in named, -(gpus[n].free // GIB)))
        layouts = [
            Layout(processes, tuple(ranked[:processes]), server)
            for processes in ([wanted] if wanted else range(len(gpus), 0, -1))
            for server in self._servers(ranked, processes, named)
        ]
        return sorted(layouts, key=lambda layout: bool(layout.shared))

    def _servers(
        self, ranked: list[int], processes: int, named: tuple[int, ...]
    ) -> list[tuple[int, ...]]:
        """vLLM takes the GPUs that come after the learner's, or shares the last of those."""
        if not self._has_server:
            return [()]
        given, available = self._flags.gpu_count, len(named or ranked)
        if given and given > available:
            raise BadInput(f"policy.server_args: vLLM would take {given} GPUs, of {available}")
        if named:
            return [named[:given]]
        even = [n for n in _SERVER_GPUS if n <= available and self._sizes.shape.heads % n == 0]
        return [
            tuple(ranked[first : first + count])
            for count in ([given] if given else even)
            for first in (min(processes, available - count), max(0, processes - count))
        ]

    def _shortage(self, layout: Layout, passes: Passes) -> int:
        server = self._least_server(layout, passes)
        return sum(budget.shortage for budget in self._memory(layout, passes, server))

    def _memory(self, layout: Layout, passes: Passes, server: Needs) -> Iterator[Budget]:
        learner, shared = self._sizes.learner(layout.processes, passes), layout.shared
        for gpus, needs in (
            ([gpu for gpu in layout.learner if gpu not in shared], learner),
            (shared, learner | server),
            ([gpu for gpu in layout.server if gpu not in shared], server),
        ):
            if gpus:
                place = f"{'Each of ' if len(gpus) > 1 else ''}{name_gpus(gpus)}"
                yield Budget("gpu", place, min(map(self._room, gpus)), needs)
        if layout.server and (given := self._flags.gpu_memory_utilization):
            room = int(given * min(self._totals(layout)))
            least = self._sizes.server(self._shards(layout), self._given_context or passes.tokens)
            yield Budget("gpu", f"--gpu-memory-utilization={given}", room, least)
        host = self._sizes.host(layout.processes, passes)
        yield Budget("host", "Host memory", self._machine.memory, host)

    def _room(self, gpu: int) -> int:
        return int(self._machine.gpus[gpu].free * _USABLE)

    def _shards(self, layout: Layout) -> int:
        return len(layout.server) // (self._flags.data_parallel_size or 1)

    def _least_server(self, layout: Layout, passes: Passes) -> Needs:
        """vLLM takes a share of each GPU, in hundredths, and fills it up with its cache."""
        if not layout.server:
            return {}
        needs = self._sizes.server(self._shards(layout), self._given_context or passes.tokens)
        least = math.ceil(100 * sum(needs.values()) / min(self._totals(layout))) / 100
        return self._filled(needs, layout, self._flags.gpu_memory_utilization or least)

    def _server(self, layout: Layout, passes: Passes) -> Needs:
        least = self._least_server(layout, passes)
        return least and self._filled(least, layout, self._utilization(layout, passes))

    def _filled(self, needs: Needs, layout: Layout, utilization: float) -> Needs:
        spare = int(utilization * max(self._totals(layout))) - sum(needs.values())
        return needs | {"vLLM's cache": needs["vLLM's cache"] + max(0, spare)}

    def _totals(self, layout: Layout) -> list[int]:
        return [self._machine.gpus[gpu].total for gpu in layout.server]

    def _utilization(self, layout: Layout, passes: Passes) -> float:
        if given := self._flags.gpu_memory_utilization:
            return given
        least = sum(self._least_server(layout, passes).values())
        learner = sum(self._sizes.learner(layout.processes, passes).values())
        spare = min(
            (self._room(gpu) - least - learner) * _CACHES_SHARE
            if gpu in layout.shared
            else self._room(gpu) - least
            for gpu in layout.server
        )
        total = max(self._totals(layout))
        most = min(math.floor(100 * (least + spare) / total) / 100, _MOST_UTILIZATION)
        return min(1, max(round(least / total, 2), most))

    def _is_roomy(self, layout: Layout, passes: Passes) -> bool:
        return not layout.shared or self._requests(layout, passes) >= _ROOMY_REQUESTS

    def _requests(self, layout: Layout, passes: Passes) -> int:
        """How many requests of the usual length vLLM's cache holds."""
        cache = self._server(layout, passes)["vLLM's cache"] * len(layout.server)
        return cache // self._sizes.request_bytes(self._usual)

    def _learner_share(self, layout: Layout, passes: Passes) -> float | None:
        """PyTorch keeps what it has once taken, and vLLM could then not start again."""
        if not layout.shared:
            return None
        taken = sum(self._server(layout, passes).values()) + CUDA_BYTES
        gpus = [self._machine.gpus[gpu] for gpu in layout.shared]
        share = math.floor(100 * min((gpu.free - taken) / gpu.total for gpu in gpus)) / 100
        return share if share > 0 else None

    def _server_arguments(self, layout: Layout, passes: Passes) -> list[str]:
        chosen: dict[str, object] = {}
        if layout.server:
            if len(self._machine.gpus) > 1:
                chosen["device_ids"] = ",".join(map(str, layout.server))
            if len(layout.server) > 1 and not self._flags.gpu_count:
                chosen["tensor_parallel_size"] = len(layout.server)
            chosen["gpu_memory_utilization"] = self._utilization(layout, passes)
            chosen["max_model_len"] = passes.tokens
        if self._sizes.is_lora:
            rank = self._flags.lora_rank(self._sizes.rank)
            if layout.server or rank > command.CPU_LORA_RANK:
                chosen["max_lora_rank"] = rank
        no_adapters = ["--no-enable-lora"] if layout.server and not self._sizes.is_lora else []
        return [*self._flags.completed_by(chosen), *no_adapters]

    def _disks(self) -> list[Budget]:
        machine, sizes = self._machine, self._sizes
        uses = [
            ("the store", machine.store, sizes.store()),
            ("TMPDIR", machine.scratch, sizes.scratch()),
            ("HF_HOME", machine.downloads, sizes.downloads()),
            ("DESKFARM_HOME", machine.server_home, sizes.server_copies()),
        ]
        by_device: dict[int | None, Budget] = {}
        for name, disk, needs in uses:
            if not any(needs.values()):
                continue
            device = disk.device if disk else None
            if known := by_device.get(device):
                place = f"{known.place} and {name}"
                by_device[device] = replace(known, place=place, needs=known.needs | needs)
            else:
                by_device[device] = Budget(
                    "disk", f"Disk of {name}", disk.free if disk else None, needs
                )
        return list(by_device.values())

    def _notes(self, layout: Layout, passes: Passes) -> Iterator[str]:
        if layout.server:
            requests = self._requests(layout, passes)
            yield f"vLLM's cache holds about {requests} requests of {self._usual} tokens."
        if passes.tokens < (longest := min(self._longest, self._sizes.work.longest_tokens)):
            is_cut = layout.server and self._flags.max_model_len is None
            outcome = "ends its episode as context_full" if is_cut else "may run out of memory"
            yield f"An example could reach {longest} tokens. One that is too long {outcome}."
