"""Whether a run's image has the programs and Python modules that its tasks cannot do without."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deskfarm.core.errors import BadInput, Unscorable
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.desktops import backend_for
from deskfarm.images import NAMES
from deskfarm.images.software import Software, listed_for, software_of
from deskfarm.store.blobs import Blobs
from deskfarm.tasks.checks import by_format
from deskfarm.tasks.needs import name_some
from deskfarm.tasks.remedies import build_image

_MOST_WARNINGS = 10


def check_image(
    tasks: Sequence[Task], spec: RunSpec, settings: Settings, blobs: Blobs, *, joining: bool = False
) -> list[str]:
    """Raise `BadInput` if a shipped image would do better, or no task can run. Otherwise, warn.

    Tasks that are `joining` an open run are not all of it, so the run goes on without them.
    """
    image, lacking = spec.desktop.image, defaultdict[Software, list[Task]](list)
    for task, missing in _lacks(tasks, spec, settings, blobs):
        if _shipped_with(missing, image):
            raise BadInput(f"task {task.id}: {explain(missing, image, settings)}")
        lacking[missing].append(task)
    commonest = sorted(lacking.items(), key=lambda each: -len(each[1]))
    reasons = [(name_some(some), explain(missing, image, settings)) for missing, some in commonest]
    if lacking and not joining and sum(map(len, lacking.values())) == len(tasks):
        raise BadInput("; ".join(f"{subject}: {why}" for subject, why in reasons[:3]))
    warnings = [f"{subject}: will get no score, as {why}" for subject, why in reasons]
    if rest := commonest[_MOST_WARNINGS:]:
        others = [task for _, some in rest for task in some]
        why = explain(Software().union(missing for missing, _ in rest), image, settings)
        warnings[_MOST_WARNINGS:] = [f"{name_some(others)}: will get no score, as {why}"]
    return warnings


def require_image(task: Task, spec: RunSpec, settings: Settings, blobs: Blobs) -> None:
    """Raise `Unscorable` if the image lacks what the task needs, so that no desktop is spent."""
    for _, missing in _lacks([task], spec, settings, blobs):
        raise Unscorable(explain(missing, spec.desktop.image, settings))


def explain(missing: Software, image: str, settings: Settings) -> str:
    """What the image lacks, and the fix."""
    lack, is_shipped = f"the image {image} lacks {missing}", image in NAMES
    recipe = f"{settings.recipes or 'DESKFARM_RECIPES'}/{'NAME' if is_shipped else image}"
    build = build_image("NAME" if is_shipped else image, settings)
    if other := _shipped_with(missing, image):
        rebuild = f", or write {other} in {recipe}/from.txt and {build}"
        return f"{lack}: set desktop.image={other}{'' if is_shipped else rebuild}"
    # A recipe on the largest shipped image has the least to add.
    rest = missing - listed_for(NAMES[-1]) or missing
    edits = [f"write {NAMES[-1]} in {recipe}/from.txt"] * (image == NAMES[-1] or rest != missing)
    for file, names in {"packages.txt": rest.programs, "python.txt": rest.modules}.items():
        if names:
            edits.append(f"add the package of {', '.join(sorted(names))} to {recipe}/{file}")
    use = f"{build}, and set desktop.image=NAME" if is_shipped else f"and {build}"
    return f"{lack}: {', '.join(edits)}, {use}"


def _shipped_with(missing: Software, image: str) -> str | None:
    others = (name for name in NAMES if name != image)
    return next((name for name in others if not missing - listed_for(name)), None)


def _lacks(
    tasks: Sequence[Task], spec: RunSpec, settings: Settings, blobs: Blobs
) -> Iterator[tuple[Task, Software]]:
    desktop = spec.desktop
    if backend_for(desktop, settings).has_custom_image(desktop, settings):
        return
    if (present := software_of(desktop.image, settings)) is None:
        return
    for format_, some in by_format(tasks):
        for task in some:
            if missing := format_.missing_software(task, present, blobs):
                yield task, missing
