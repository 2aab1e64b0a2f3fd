"""Every command and its arguments. The reference is generated from these descriptions."""

import argparse
import textwrap
from importlib.metadata import version
from typing import Any

from deskfarm.cli import arguments, descriptions
from deskfarm.cli.jobs.kinds import KINDS

_RUN_EXAMPLES = """\
examples:
  deskfarm run                      the starter suite, replaying its solutions
  deskfarm run policy=openai policy.url=http://127.0.0.1:8000/v1 policy.model=MODEL
  deskfarm run policy=vllm policy.model=MODEL agent=gui samples=4 name=gui-only
  deskfarm run -m agent=hybrid,gui,cli name=modes policy=vllm policy.model=MODEL
  deskfarm run tasks.path=evaluation_examples/test_all.json desktop.image=osworld policy=noop
"""
_RUN_OR_JOB = "A run, a job, or a sweep, which stands for all of its runs."
_RUN_KEYS = "The keys of `deskfarm run`."


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "deskfarm",
        description="A rollout farm for computer-use agents.",
        epilog="Results go to standard output, and progress to standard error. A command exits "
        "with 0 on success, 1 on a failure, 2 on bad input, and 130 on Ctrl-C or SIGTERM.",
    )
    parser.add_argument(
        "--version",
        action="version",
        version=f"deskfarm {version('deskfarm')}",
        help="Print the version.",
    )
    commands = parser.add_subparsers(metavar="COMMAND")
    for add in (
        _add_setup,
        _add_running,
        _add_reading,
        _add_integrations,
        _add_tasks,
        _add_jobs,
        _add_operating,
    ):
        add(commands)
    return parser


def _add_setup(commands: Any) -> None:
    setup = _command(
        commands,
        "setup",
        "setup:setup",
        "Install packages and build images. Each image is built once into DESKFARM_CACHE, with "
        "the environment of its graders. Installing system packages needs root or sudo.",
        json=False,
    )
    setup.add_argument(
        "images",
        nargs="*",
        metavar="IMAGE",
        help="`base`, which is the default, `osworld`, an image from a recipe of your own, an "
        "imported disk, or a benchmark whose graders need an environment.",
    )
    setup.add_argument(
        "--vm", action="store_true", help="Also install QEMU, and build the disks of `desktop=vm`."
    )
    _command(
        commands,
        "doctor",
        "setup:doctor",
        "Say what this machine lacks, and how to fix it. With DESKFARM_URL set, check that "
        "farm instead: its pods, storage, images, isolation, store, Redis, quota, GPUs and KVM, "
        "and any proxy before it. The exit code is 1 if something that is required is missing.",
    )


def _add_running(commands: Any) -> None:
    run = _command(
        commands,
        "run",
        "run:run",
        "Run episodes, and report on them. Ctrl-C keeps every scored episode, and the same "
        "command then resumes the run. The exit code is 0 if every episode was scored, 1 if some "
        "were not, and 2 on bad input, which is found before any desktop starts.",
    )
    run.description, run.epilog = textwrap.fill(run.description or "", 78), _RUN_EXAMPLES
    run.formatter_class = argparse.RawDescriptionHelpFormatter
    _add_hydra(run)
    run.add_argument(
        "-m",
        "--multirun",
        action="store_true",
        help="Make a run of each combination of `KEY=A,B`, and end with their comparison.",
    )
    run.add_argument(
        "-d",
        "--detach",
        action="store_true",
        help="Return once the runs are submitted. On one machine, a background process keeps the "
        "farm up until they end.",
    )
    branch = _command(
        commands,
        "branch",
        "branch:command",
        "Play on from a step of a recorded episode. The new run has the settings of the old one, "
        "but for the keys that you give, and `samples` is 1 by default. Its exit codes are those "
        "of `run`.",
    )
    branch.add_argument("run", metavar="RUN", help="The run that has the episode.")
    branch.add_argument(
        "episode", metavar="EPISODE", help="An episode's id, or a task's for its first sample."
    )
    branch.add_argument(
        "--step",
        required=True,
        type=arguments.up_to(10**8),
        metavar="N",
        help="Start from the state after step N, as the player and `triage` number steps. So to "
        "take step N again, give N minus 1.",
    )
    _add_hydra(branch)
    regrade = _command(
        commands,
        "regrade",
        "regrade:command",
        "Grade a run's episodes again, and list the scores that changed. A new run replays them "
        "with the mended tasks, and asks no policy. The exit code is 0 if every episode that had "
        "been played to its end was scored. `--json` prints the report, and then the changes.",
    )
    regrade.add_argument("run", metavar="RUN", help="The run, which stays as it is.")
    regrade.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="`name`, `sweep`, `concurrency`, `priority`, `max_attempts`, `max_cost`, "
        "`waits.before_grading`, and the keys of `tasks` and `judge`. By default, the tasks are "
        "read again from where the run found them.",
    )
    attach = _command(
        commands,
        "attach",
        "run:attach",
        "Follow runs or jobs to their end, and print how they came out. Ctrl-C only stops "
        "following. The exit code is that of the command that started them.",
    )
    cancel = _command(
        commands,
        "cancel",
        "control:cancel",
        "Stop runs or jobs. What they have scored and made is kept, so the command that started "
        "them resumes them.",
        json=False,
    )
    delete = _command(
        commands,
        "delete",
        "control:delete",
        "Delete runs or jobs that have ended, with their trajectories. A job goes with its files "
        "and its runs, but the weights that it published stay until they are withdrawn.",
        json=False,
    )
    for command in (attach, cancel, delete):
        command.add_argument("names", nargs="+", metavar="NAME", help=_RUN_OR_JOB)

    approvals = _command(
        commands,
        "approvals",
        "control:approvals",
        "List the commands that a rule or a safety check holds for a person's approval.",
    )
    approvals.add_argument("run", nargs="?", metavar="RUN", help="List only this run's.")
    for name, text in (
        ("approve", "Let a held command run."),
        ("reject", "Refuse a held command."),
    ):
        text += " Only the run's owner or an admin may."
        decide = _command(commands, name, "control:decide", text, json=False)
        decide.add_argument("id", metavar="ID", help="The id that `deskfarm approvals` prints.")
        decide.add_argument(
            "--note", default="", help="A note for the record. On a refusal, the model reads it."
        )
        decide.set_defaults(approve=name == "approve")


def _add_reading(commands: Any) -> None:
    _command(
        commands,
        "runs",
        "browse:runs",
        "List the runs. As JSON, each has its settings, the versions that ran it, and who "
        "cancelled or resumed it.",
    )
    episodes = _command(
        commands,
        "episodes",
        "browse:episodes",
        "List a run's episodes that have ended. As JSON, each has all of its steps.",
    )
    report = _command(
        commands,
        "report",
        "report:command",
        descriptions.REPORT,
    )
    triage = _command(
        commands,
        "triage",
        "triage:command",
        "Group the episodes that did not succeed by what went wrong. As JSON, each has its "
        "`episode`, its `cause`, and the `step` where that began. The exit code is 1 if a judge "
        "left an episode without a sentence.",
    )
    triage.add_argument("run", metavar="RUN", help="A run, or a sweep, for each of its runs.")
    triage.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="`judge.url`, `judge.model` and the other keys of `judge`, to have that model write "
        "a sentence on each episode. `concurrency` is its requests at once, by default 8.",
    )
    compare = _command(
        commands,
        "compare",
        "compare:command",
        "Compare runs, task by task. Only the tasks that every run has are used. JSON and CSV have "
        "a row for each run, with its `summary`, `difference`, `best` and `could_change`.",
    )
    compare.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="A run, or a sweep, which stands for all of its runs. The first is the baseline.",
    )
    for command in (report, compare):
        command.add_argument(
            "--format",
            choices=["table", "markdown", "csv", "json"],
            help="JSON and CSV hold every figure. The default is a table with a choice of them.",
        )
    export = _command(
        commands,
        "export",
        "export:command",
        descriptions.EXPORT,
        json=False,
    )
    for command in (episodes, report, export):
        command.add_argument("run", metavar="RUN", help="The run's name.")
    export.add_argument(
        "--format",
        choices=["parquet", "osworld", "atif", "gif"],
        default="parquet",
        help="Parquet with a row for each step, OSWorld's folder of results, Harbor's "
        "trajectories with their screenshots, or a GIF of one episode.",
    )
    export.add_argument(
        "--episode", metavar="ID", help="Export only this episode, or this task's first."
    )
    _add_path(
        export, "-o", "--output", metavar="PATH", help="By default, a name made from the run's."
    )

    view = _command(
        commands,
        "view",
        "view:view",
        "Open the viewer in a browser. On one machine, the command serves it on 127.0.0.1 until "
        "Ctrl-C. If another command serves it already, or DESKFARM_URL is set, it opens that "
        "viewer, signed in, and returns.",
        json=False,
    )
    view.add_argument("run", nargs="?", metavar="NAME", help="Start at this run, sweep or job.")
    live = _command(
        commands,
        "open",
        "open:command",
        "Drive a live desktop from the viewer. What you do is recorded as a run. Ctrl-C gives "
        "the desktop back, as does an hour without input.",
        json=False,
    )
    live.add_argument(
        "task", metavar="TASK", help="A task's id or path, or with `--run` an episode's id."
    )
    live.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=_RUN_KEYS)
    live.add_argument(
        "--run", metavar="RUN", help="First replay an episode of this run on the fresh desktop."
    )
    live.add_argument(
        "--step",
        type=arguments.up_to(10**8),
        metavar="N",
        help="Replay only as far as step N, as the player numbers steps. 0 replays none.",
    )
    for command in (view, live):
        command.add_argument(
            "--port",
            type=arguments.up_to(65535),
            default=0,
            help="The viewer's port on one machine. By default 8642, or any free one if that is "
            "taken.",
        )
        command.add_argument(
            "--no-browser",
            action="store_true",
            help="Only print the link, as the command does where there is no screen.",
        )


def _add_integrations(commands: Any) -> None:
    osworld = _command(
        commands,
        "osworld",
        "osworld:command",
        "Run an unchanged OSWorld script on the farm's desktops. Its `DesktopEnv` is replaced in "
        "every Python that it starts, and all of its episodes are recorded in one run. The exit "
        "code is the script's, and whatever the script leaves running is killed. Ctrl-C is passed "
        "on to the script, and a second one kills it.",
        json=False,
    )
    osworld.usage = "%(prog)s [-h] [KEY=VALUE ...] COMMAND ..."
    osworld.add_argument(
        "command",
        nargs=argparse.REMAINDER,
        metavar="[KEY=VALUE...] COMMAND...",
        help="Keys of `deskfarm run`, and then the script's own command line, such as `python "
        "run_multienv.py --num_envs 8`. That Python needs neither deskfarm nor `desktop_env`. A "
        "command that starts with `SCRIPT.py` runs in deskfarm's own Python.",
    )
    mcp = _command(
        commands,
        "mcp",
        "mcp:command",
        descriptions.MCP,
        json=False,
    )
    mcp.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=_RUN_KEYS)


def _add_tasks(commands: Any) -> None:
    tasks = _group(commands, "tasks", "Start, list, check or generate tasks.")
    verbs = tasks.add_subparsers(metavar="VERB", required=True)
    where = "A task, a folder of tasks, an index, `starter` or `miniwob`."
    new = _command(verbs, "new", "tasks:new_task", "Write a working bundle to edit.", json=False)
    _add_path(new, "path", help="A new folder, whose name is the task's id.")
    listing = _command(
        verbs,
        "list",
        "tasks:list_tasks",
        "List each task and what it needs. Every broken task is named, and the exit code is "
        "then 2.",
    )
    listing.add_argument("path", nargs="?", default="starter", metavar="PATH", help=where)
    check = _command(
        verbs,
        "check",
        "check_tasks:command",
        descriptions.CHECK_TASKS,
    )
    check.add_argument(
        "--no-near-misses",
        action="store_true",
        help="Do not try a solution cut short, or followed by harm to another file.",
    )
    check.add_argument("path", metavar="PATH", help=where)
    check.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=_RUN_KEYS)
    generate = _command(
        verbs,
        "generate",
        "generate:command",
        "Write tasks from the seeded families. The same options give the same bytes, and a larger "
        "count only adds tasks.",
    )
    _add_path(
        generate,
        "-o",
        "--output",
        required=True,
        help="A new or empty folder. It appears whole or not at all, with `train/`, "
        "`validation/` and `test/`.",
    )
    which = generate.add_mutually_exclusive_group()
    which.add_argument(
        "--families", nargs="+", metavar="NAME", help="The families to draw from. By default, all."
    )
    which.add_argument(
        "--image",
        choices=["base", "osworld"],
        help="Draw from the families that this image can run. `osworld` can run all.",
    )
    generate.add_argument(
        "--count",
        type=int,
        metavar="N",
        help="The number of tasks of each family, up to 5,000. By default, 250.",
    )
    generate.add_argument(
        "--seed", type=int, metavar="S", help="Another seed gives other tasks. By default, 0."
    )


def _add_jobs(commands: Any) -> None:
    for name, kind in KINDS.items():
        text = f"{kind.help} This is a long job, which the same command resumes."
        job = _command(commands, name, "jobs.start:command", text)
        job.set_defaults(kind=name, plan=False)
        _add_hydra(job)
        if kind.plan:
            job.add_argument(
                "--plan",
                action="store_true",
                help="Print the job's memory plan for this machine, and run nothing.",
            )
        job.add_argument(
            "-d", "--detach", action="store_true", help="Start the job, and return at once."
        )
        job.add_argument(
            "--cluster",
            action="store_true",
            help="Run it as a Kubernetes Job. Each local path in its keys is uploaded, where "
            "every user of the farm can read it.",
        )
        job.add_argument(
            "--gpus",
            type=arguments.up_to(1024),
            metavar="N",
            help="With `--cluster`, the GPUs of the job's pod.",
        )
    _command(
        commands,
        "jobs",
        "jobs.browse:jobs",
        "List the long jobs. Each has its state, and why it stopped or waits.",
    )
    logs = _command(commands, "logs", "jobs.browse:logs", "Print a job's log.")
    logs.add_argument("-f", "--follow", action="store_true", help="Go on until the job ends.")
    curves = _command(commands, "curves", "jobs.browse:curves", "Print a job's curves as CSV.")
    _add_path(
        curves, "--tensorboard", help="Write them as TensorBoard events in `DIR/JOB` instead."
    )
    fetch = _command(
        commands, "download", "jobs.browse:download", "Fetch a job's files.", json=False
    )
    for command in (logs, curves, fetch):
        command.add_argument("job", metavar="JOB", help="The job's name.")
    fetch.add_argument(
        "path",
        nargs="?",
        metavar="PATH",
        help="One of the job's files or folders, such as `output/tasks`. By default, its output.",
    )
    _add_path(fetch, "-o", "--output", help="The folder to write into. By default, `./JOB`.")


def _add_operating(commands: Any) -> None:
    store = _command(
        commands,
        "import",
        "assets:import_",
        "Store a benchmark's files in the farm. Give any of its parts, together or at different "
        "times. Hidden files are left out. Only an admin may import, since workers run that code.",
    )
    store.add_argument("benchmark", metavar="NAME", help="The benchmark, such as `osworld`.")
    _add_path(
        store,
        "--checkout",
        help="The benchmark's code. Only what its graders need is stored, as `NAME-checkout`.",
    )
    _add_path(
        store,
        "--tasks",
        help="The tasks for `tasks.suite=NAME`. They are stored as `NAME-tasks`, without the "
        "folder `settings`, where OSWorld keeps passwords.",
    )
    _add_path(
        store,
        "--downloads",
        help="Copies of the files that its tasks fetch, stored as `NAME-downloads`. The tasks "
        "then fetch nothing from the web.",
    )
    _add_path(
        store,
        "--disk",
        metavar="QCOW2",
        help="A bootable disk with no backing file, for `desktop=vm desktop.image=NAME-disk`.",
    )
    _command(commands, "assets", "assets:assets", "List what was imported, with its digests.")
    machines = _command(
        commands,
        "machines",
        "machines:machines",
        "List the machines of `desktop=attach`. Each is free, in use by a worker, or out of "
        "service with the reason.",
    )
    restore = _command(
        machines.add_subparsers(metavar="VERB"),
        "restore",
        "machines:restore",
        "Put machines back in service. On a cluster, only an admin may.",
        json=False,
    )
    restore.add_argument("names", nargs="+", metavar="NAME", help="A machine's name in its pool.")


def _add_hydra(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="Set a key, or choose a group's config."
    )
    _add_path(command, "-cd", "--config-dir", help="Add a folder of your own Hydra configs.")
    command.add_argument(
        "-cn",
        "--config-name",
        metavar="NAME",
        help="Lay a shipped preset, or `DIR/NAME.yaml`, over the defaults. Overrides come last.",
    )
    command.add_argument(
        "--cfg", action="store_true", help="Print every key with its value, and run nothing."
    )


def _add_path(
    command: argparse.ArgumentParser, *names: str, metavar: str = "DIR", **options: Any
) -> None:
    command.add_argument(*names, type=arguments.path, metavar=metavar, **options)


def _group(commands: Any, name: str, text: str) -> argparse.ArgumentParser:
    """The first sentence of `text` is the command's line in the list of commands."""
    summary = " ".join(text.split()).partition(". ")[0].removesuffix(".") + "."
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=text)
    if "\n" in text:
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
    return parser


def _command(
    commands: Any, name: str, handler: str, text: str, *, json: bool = True
) -> argparse.ArgumentParser:
    """`handler` is `module:function` in this package. It takes the arguments, and gives a code."""
    parser = _group(commands, name, text)
    parser.set_defaults(handler=handler)
    if json:
        parser.add_argument("--json", action="store_true", help="Print one JSON object a line.")
    return parser
