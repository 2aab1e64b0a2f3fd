"""One episode as one ATIF trajectory, with the settings and the result under `extra`."""

from collections.abc import Sequence

from deskfarm.analysis.exports import Source
from deskfarm.analysis.exports.atif import schema
from deskfarm.analysis.exports.atif.steps import StepConverter
from deskfarm.core.records import Attempt, Episode, Result, Step
from deskfarm.core.references import Reference
from deskfarm.core.spec import OUR_AGENT
from deskfarm.protocol.runs import RunInfo

_NOTES = (
    "Written by deskfarm. extra.score is null unless extra.status is 'scored': a fault of the farm "
    "is never a 0. The model may have been shown less than an observation holds, since its prompts "
    "shorten output, shrink screenshots and drop old ones. A command's coordinates run from 0 to "
    "its extra.grid across the screen, or are pixels if that is null."
)
_SETTINGS = {
    "agent": {"kind", "mode", "max_steps", "max_images", "image_size", "interface_digest"},
    "policy": {"kind", "model", "weights", "solution"},
    "desktop": {"backend", "image", "width", "height", "network"},
}
"""Only these are exported, since an address, an option or a request's field may hold a secret."""


def convert(
    source: Source, episode: Episode, attempt: Attempt | None
) -> tuple[schema.Trajectory, dict[str, Reference]]:
    """The trajectory, and the PNGs that it refers to by their paths."""
    info = source.info
    instructions = (attempt and attempt.instructions) or [source.instruction(episode)]
    converter, steps = StepConverter(info.spec, source.blob), list[schema.Step]()
    for index, played in enumerate(by_phase(episode.steps, len(instructions))):
        screenshot = None if index else episode.first_screenshot
        steps += converter.phase(index, instructions[index], played, screenshot)
    agent = _agent(info)
    subagents = [
        schema.Trajectory(trajectory_id=id_, agent=agent, steps=schema.numbered(side_call))
        for id_, side_call in converter.side_calls.items()
    ]
    first_screenshot = episode.first_screenshot and converter.image_path(episode.first_screenshot)
    settings = info.spec.model_dump(mode="json", include=_SETTINGS)
    trajectory = schema.Trajectory(
        session_id=f"{info.name}/{episode.id}",
        trajectory_id=f"{info.name}/{episode.id}",
        agent=agent.model_copy(
            update={"tool_definitions": converter.tools or None, "extra": settings}
        ),
        notes=_NOTES,
        extra={
            "run": info.name,
            **episode.model_dump(mode="json", include=set(Result.model_fields)),
            "instructions": instructions,
            "started": attempt and attempt.started,
            "first_screenshot": first_screenshot,
            "provenance": info.provenance.model_dump(),
        },
        final_metrics=_totals(episode, attempt, len(steps)),
        steps=schema.numbered(steps),
        subagent_trajectories=subagents or None,
    )
    return trajectory, converter.images


def by_phase(steps: Sequence[Step], count: int) -> list[list[Step]]:
    """Where a record is older than `Step.phase`, a phase is taken to end as its agent stops."""
    phases: list[list[Step]] = [[] for _ in range(count)]
    stops = 0
    for step in steps:
        phases[min(stops if step.phase is None else step.phase, count - 1)].append(step)
        stops += any(a.name in ("terminate", "answer") and not a.refusal for a in step.actions)
    return phases


def _agent(info: RunInfo) -> schema.Agent:
    """A replay or a client is named as such, so that no score of theirs is taken for an agent's."""
    kind, policy = info.spec.agent.kind, info.spec.policy
    needs_no_model = policy.kind == "noop" and kind != OUR_AGENT
    return schema.Agent(
        name=kind if policy.is_model or needs_no_model else policy.kind,
        version=info.versions.get("deskfarm", "unknown"),
        model_name=policy.model,
    )


def _totals(episode: Episode, attempt: Attempt | None, steps: int) -> schema.FinalMetrics:
    """The cost is the report's, which includes the judge's. A model without prices has none."""
    usage = episode.usage
    judge_cost = sum(call.usage.cost for call in attempt.judge_calls) if attempt else 0
    return schema.FinalMetrics(
        total_prompt_tokens=schema.counted(usage, usage.input_tokens),
        total_completion_tokens=schema.counted(usage, usage.output_tokens),
        total_cached_tokens=schema.counted(usage, usage.cached_tokens),
        total_cost_usd=usage.cost or None,
        total_steps=steps,
        extra={"judge_cost_usd": judge_cost} if judge_cost else None,
    )
