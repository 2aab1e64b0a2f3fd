"""`deskfarm KIND`: runs a long job here, in the background, or on a cluster."""

from argparse import Namespace
from collections.abc import Callable

from deskfarm.cli import background
from deskfarm.cli.config import Composition, print_settings
from deskfarm.cli.jobs import follow, inputs
from deskfarm.cli.jobs.kinds import KINDS, resolve
from deskfarm.cli.output import say
from deskfarm.client import Farm, Job, connect
from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import OUTPUT, SUMMARY, ClusterRequest, JobSpec
from deskfarm.core.paths import folder_problem


def command(args: Namespace) -> int:
    composition = Composition(args.overrides, args.config_dir, args.config_name)
    model: type[JobSpec] = resolve(KINDS[args.kind].spec)
    if args.cfg:
        print_settings(composition.settings(args.kind, model))
        return 0
    spec = composition.job(args.kind, model)
    _check(spec, args)
    if args.plan and (plan := KINDS[args.kind].plan):
        with connect(say=say) as farm:
            resolve(plan)(spec, farm, print)
        return 0
    release_terminal = background.detach() if args.detach and not args.cluster else None
    with connect(say=say) as farm:
        inputs.check(spec, farm)
        spec = inputs.with_interfaces_stored(spec, farm)
        if args.cluster:
            return _run_on_cluster(spec, farm, args)
        follow.print_summary(_run_here(args.kind, spec, farm, release_terminal), as_json=args.json)
        return 0


def run_job(kind: str, spec: JobSpec, farm: Farm, job: Job) -> None:
    """What a job's process does while it holds the job, here or in a pod."""
    job.put(SUMMARY, resolve(KINDS[kind].run)(spec, farm, job).to_bytes())


def _run_here(
    kind: str, spec: JobSpec, farm: Farm, release_terminal: Callable[[], None] | None
) -> Job:
    with farm.open_job(kind, spec) as job:
        job.say(f"{'Resuming' if job.info().starts > 1 else 'Starting'} {job.name}.")
        try:
            with inputs.fetched(spec, farm, job, was_uploaded=False) as ready:
                if release_terminal:
                    _say_detached(job)
                    release_terminal()
                run_job(kind, ready, farm, job)
        except KeyboardInterrupt:
            say(f"\nStopping {job.name}. The same command resumes.")
            raise
    _download_output(spec, job)
    return job


def _run_on_cluster(spec: JobSpec, farm: Farm, args: Namespace) -> int:
    kind = KINDS[args.kind]
    request = ClusterRequest(
        profile=kind.profile, gpus=kind.gpus if args.gpus is None else args.gpus
    )
    with farm.open_job(args.kind, spec, cluster=request) as job:
        inputs.upload(spec, farm, job)
        job.say(f"Handing {job.name} to the cluster.")
        seen = sum(1 for _ in job.log())
    if args.detach:
        _say_detached(job)
        return 0
    status = follow.attach(job, start=seen, as_json=args.json)
    if status == 0:
        _download_output(spec, job)
    return status


def _check(spec: JobSpec, args: Namespace) -> None:
    if args.gpus is not None and not args.cluster:
        raise BadInput("--gpus needs --cluster")
    if args.plan and (args.cluster or args.json):
        raise BadInput("--plan prints text about this machine: leave out --cluster and --json")
    for key, folder in (("output", spec.output), ("tensorboard", spec.tensorboard)):
        if folder and (problem := folder_problem(folder)):
            raise BadInput(f"{key}: {problem}")
    inputs.check_model_folders(spec, KINDS[args.kind].models, in_pod=args.cluster)
    if args.cluster and spec.tensorboard:
        raise BadInput(
            "a pod cannot write tensorboard: use `deskfarm curves JOB --tensorboard DIR`"
        )
    if args.cluster and args.detach and spec.output:
        raise BadInput("a pod cannot write output: leave out -d, or use `deskfarm download` later")


def _download_output(spec: JobSpec, job: Job) -> None:
    if OUTPUT not in job.list():
        return
    if spec.output:
        job.download(spec.output.expanduser())
        say(f"Its output is in {spec.output}.")
    else:
        say(f"`deskfarm download {job.name}` fetches its output, which is job:{job.name}.")


def _say_detached(job: Job) -> None:
    say(f"Detached. `deskfarm attach {job.name}` follows it.")
