"""Whether a task differs from another only in its grading, so that its episodes can be regraded."""

from deskfarm.core.settings import Settings
from deskfarm.core.task import Task
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import errands
from deskfarm.tasks.base import set_up_files
from deskfarm.tasks.reading import as_unix_text
from deskfarm.tasks.registry import format_named

_SEEN_BY_THE_AGENT = {"instruction": "instruction", "max_steps": "limit on steps"}


def changes_beyond_grading(
    old: Task, new: Task, blobs: Blobs, *, old_settings: Settings, new_settings: Settings
) -> list[str]:
    """Name each changed part that the agent met. Each task's settings have its run's checkouts."""
    if old == new:
        return []
    if old.format != new.format:
        return ["format"]
    changed = [
        name for key, name in _SEEN_BY_THE_AGENT.items() if getattr(old, key) != getattr(new, key)
    ]
    if old.format == errands.FORMAT:
        before, after = errands.set_up_of(old), errands.set_up_of(new)
        return changed + [part for part in before if before[part] != after[part]]
    format_ = format_named(old.format)
    before, after = format_.set_up_of(old, old_settings), format_.set_up_of(new, new_settings)
    parts = {part: part for part in before | after if before.get(part) != after.get(part)}
    for name in old.files.keys() & new.files.keys():
        [part] = set_up_files(old, [name])
        if part in parts:
            was, now = (format_.as_sent(name, blobs.get(task.files[name])) for task in (old, new))
            if was == now:
                del parts[part]
            elif as_unix_text(was).split() == as_unix_text(now).split():  # It is hard to see.
                parts[part] = f"{part}'s line ends, spaces or encoding"
    return [*changed, *parts.values()]
