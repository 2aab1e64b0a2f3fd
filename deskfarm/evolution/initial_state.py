"""What an evolution starts from, checked before any episode is spent on it."""

from deskfarm.client import Farm, Job
from deskfarm.core import interfaces
from deskfarm.core.errors import BadInput
from deskfarm.core.interfaces import Repository
from deskfarm.core.model import Digest, Record, digest_of
from deskfarm.evolution import builder, evidence, notebook
from deskfarm.evolution.lineage import without_git_files
from deskfarm.evolution.population import Population
from deskfarm.evolution.spec import EvolveSpec
from deskfarm.evolution.splits import Splits
from deskfarm.evolution.variant import SEED, Variant

_OUTSET = "outset.json"


class InitialState(Record):
    contents: dict[str, Digest]
    """Of each split and of the seed, by the setting that names it."""


def check(spec: EvolveSpec, splits: Splits, farm: Farm) -> None:
    """The test tasks run last, and must not be found wanting only then."""
    if len(splits.train) > evidence.MAX_TASKS:
        raise BadInput(
            f"train has {len(splits.train):,} tasks. Every child runs each, and its Builder reads "
            f"them all: choose at most {evidence.MAX_TASKS} with train.ids"
        )
    for tasks in (splits.train, splits.validation):
        farm.submit(spec.run(), tasks=tasks, dry_run=True)
    farm.submit(spec.run(samples=spec.test_samples), tasks=splits.test, dry_run=True)


def reach_builder(spec: EvolveSpec, job: Job) -> None:
    """The farm tries a model when a run is submitted, which for the Builder's is hours away."""
    if spec.builder.policy and spec.steps:
        try:
            job.probe(builder.run_for(spec))
        except BadInput as error:
            raise BadInput(f"builder.policy: {error}") from error


def seed_of(spec: EvolveSpec, farm: Farm) -> Repository:
    digest, source = spec.agent.interface_digest, spec.agent.interface or ""
    files = interfaces.unpack(farm.blob(digest)) if digest else farm.interface(source)
    # A Builder works on a copy that is not mounted, so it must bring its command line.
    return {"__main__.py": interfaces.seed()["__main__.py"]} | without_git_files(files)


def keep(splits: Splits, seed: Repository, job: Job) -> None:
    """Scores from before and after a change of tasks could not be compared."""
    contents = {
        name: digest_of(b"".join(one.task.to_bytes() for one in tasks))
        for name, tasks in vars(splits).items()
    } | {"agent.interface": digest_of(interfaces.pack(seed))}
    if (kept := job.get(_OUTSET)) is None:
        job.put(_OUTSET, InitialState(contents=contents).to_bytes())
        return
    before = InitialState.from_bytes(kept, _OUTSET).contents
    if changed := [key for key in contents if contents[key] != before.get(key)]:
        raise BadInput(
            f"the job {job.name} exists, and this is another experiment: the content of "
            f"{' and '.join(changed)} has changed. Give it a new name."
        )


def plant(seed: Repository, population: Population) -> None:
    """A notebook that came with the seed is for Builders, and is not mounted."""
    if population.at(0) is None:
        repository = {path: data for path, data in seed.items() if path != notebook.FILE}
        notes = notebook.extend(b"", seed.get(notebook.FILE, b""), SEED)
        variant = population.commit(Variant.conceived(0, []), repository, notes)
        population.point_head_at(SEED)
        population.save(variant.but(status="checking"))
