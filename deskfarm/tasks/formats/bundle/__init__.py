"""CUA-Gym's bundle, the native format: a folder with `task.json`, a set-up and `reward.py`."""

from collections.abc import Sequence

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.desktops import platform_of
from deskfarm.images.software import Software
from deskfarm.store.blobs import Blobs
from deskfarm.tasks import needs
from deskfarm.tasks.base import Bench, Format, Harness, LoadedTask, Source
from deskfarm.tasks.files import config_and_files
from deskfarm.tasks.formats.bundle.harness import BundleHarness
from deskfarm.tasks.formats.bundle.loading import FORMAT, load_bundle
from deskfarm.tasks.formats.bundle.plan import Plan, is_script
from deskfarm.tasks.formats.bundle.sites import hosting
from deskfarm.tasks.formats.bundle.software import missing_software
from deskfarm.tasks.reading import as_unix_text
from deskfarm.tasks.setup import steps
from deskfarm.tasks.setup.steps import urls_in


class BundleFormat(Format):
    name = FORMAT

    def claims(self, source: Source) -> bool:
        evaluator = source.fields.get("evaluator")
        keys = set(evaluator) if isinstance(evaluator, dict) else set()
        if keys & {"func", "result"}:
            return False
        has_reward = bool(keys & {"type", "url"}) or source.path.with_name("reward.py").exists()
        return has_reward or "infeasible" in source.fields

    def load(self, source: Source) -> LoadedTask:
        return load_bundle(source)

    def can_start_warm(self, task: Task) -> bool:
        return steps.stay_in_desktop(Plan.model_validate(task.definition).config)

    def set_up_of(self, task: Task, settings: Settings) -> dict[str, object]:
        config = Plan.checked(task.definition).config
        return config_and_files(task, (url for _, url in urls_in(config, "config")))

    def as_sent(self, name: str, data: bytes) -> bytes:
        return as_unix_text(data) if is_script(name) else data

    def missing_software(self, task: Task, present: Software, blobs: Blobs) -> Software:
        return missing_software(task, present, blobs)

    def check(self, tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> list[str]:
        hosting.check(tasks, settings)
        online = needs.needing(needs.SITES, tasks)
        if online and platform_of(spec.desktop, settings) != "linux":
            raise BadInput(f"{needs.name_some(online)}: hosted sites need a Linux desktop")
        return []

    def harness(self, bench: Bench) -> Harness:
        return BundleHarness(bench)
