"""A memory plan, and how it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from deskfarm.training.memory.estimates import Needs, Passes
from deskfarm.training.memory.inputs import GIB

Resource = Literal["gpu", "host", "disk"]

_SMALLEST_SHOWN = GIB // 20


@dataclass(frozen=True)
class Budget:
    """What one GPU, the host's memory or a disk has room for, and what the job needs of it."""

    resource: Resource
    place: str
    room: int | None
    """None if it is not known."""
    needs: Needs

    @property
    def need(self) -> int:
        return sum(self.needs.values())

    @property
    def shortage(self) -> int:
        return 0 if self.room is None else max(0, self.need - self.room)

    def __str__(self) -> str:
        room = "GiB, of unknown room" if self.room is None else f"of {gib(self.room)} GiB"
        parts = [f"{name} {gib(n)}" for name, n in self.needs.items() if n >= _SMALLEST_SHOWN]
        return (
            f"{self.place}: {gib(self.need)} {room}"
            + (f", which is {gib(self.shortage)} too much" if self.shortage else "")
            + (f" ({', '.join(parts)})" if parts else "")
        )


@dataclass(frozen=True)
class Layout:
    """Who gets which GPUs, by their places among the visible ones."""

    processes: int
    learner: tuple[int, ...] = ()
    server: tuple[int, ...] = ()

    @property
    def shared(self) -> tuple[int, ...]:
        return tuple(gpu for gpu in self.learner if gpu in self.server)


@dataclass(frozen=True)
class MemoryPlan:
    layout: Layout
    passes: Passes
    budgets: Sequence[Budget]
    server_arguments: Sequence[str] = ()
    """The flags that this machine's vLLM gets, besides the farm's and the user's."""
    learner_share: float | None = None
    """The most of a GPU that the learner may take, where it shares one with vLLM."""
    notes: Sequence[str] = ()

    @property
    def fits(self) -> bool:
        return not any(budget.shortage for budget in self.budgets)

    def lines(self) -> list[str]:
        layout, passes = self.layout, self.passes
        place = name_gpus(layout.learner) if layout.learner else "the CPU"
        learner = (
            f"The learner, on {place}: learner.processes={layout.processes} "
            f"learner.recompute={str(passes.recompute).lower()} "
            f"learner.micro_batch={passes.micro_batch}, for examples up to {passes.tokens} tokens"
        )
        server = [f"vLLM: {' '.join(self.server_arguments)}"] if self.server_arguments else []
        return [learner, *server, *map(str, self.budgets), *self.notes]


def gib(size: int) -> str:
    return f"{size / GIB:.1f}"


def name_gpus(gpus: Sequence[int]) -> str:
    return f"GPU{'s' if len(gpus) > 1 else ''} {','.join(map(str, sorted(gpus)))}"
