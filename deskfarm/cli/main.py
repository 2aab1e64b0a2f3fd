"""The `deskfarm` command: its arguments, and its exit codes."""

import argparse
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from deskfarm.cli import arguments
from deskfarm.cli.jobs.kinds import KINDS
from deskfarm.cli.output import say
from deskfarm.core.errors import BadInput, DeskfarmError

_RUN_HELP = """\
examples:
  deskfarm run                      the starter suite, replaying its solutions
  deskfarm run policy=openai policy.url=http://127.0.0.1:8000/v1 policy.model=MODEL
  deskfarm run policy=vllm policy.model=MODEL agent=gui samples=4 name=gui-only
  deskfarm run -m agent=hybrid,gui,cli name=modes policy=vllm policy.model=MODEL
  deskfarm run tasks.path=evaluation_examples/test_all.json desktop.image=osworld policy=noop

It exits 0 if every episode was scored, 1 if some were not, and 2 on bad input.
Running the same name again resumes it.
"""
_RUN_OR_SWEEP = "a run, or a sweep for all of its runs"
_RUN_OR_JOB = "a run, or a sweep or a job for all of its runs"


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    if rest and ("overrides" not in args or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # Overrides that came after a flag.
        args.overrides += rest
    if "handler" not in args:
        parser.print_help()
        return 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments.check_words(args)
        # Imported late, so that `--help` answers at once.
        return int(pkgutil.resolve_name(f"deskfarm.cli.{args.handler}")(args))
    except DeskfarmError as error:
        say(f"deskfarm: {error}", "red")
        return 2 if isinstance(error, BadInput) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "deskfarm", description="A rollout farm for computer-use agents."
    )
    parser.add_argument("--version", action="version", version=f"deskfarm {version('deskfarm')}")
    commands = parser.add_subparsers(metavar="COMMAND")

    setup = _add(
        commands, "setup", "machine:setup", "install packages and build images", json=False
    )
    setup.add_argument("images", nargs="*", metavar="IMAGE", help="base, osworld or your own")
    setup.add_argument("--vm", action="store_true", help="also QEMU, and the disks of desktop=vm")
    _add(commands, "doctor", "machine:doctor", "say what is missing here, and the fix")
    _add_assets(commands)

    _add_run(commands)
    _add_jobs(commands)
    _add_reading(commands)
    _add_control(commands)

    tasks = commands.add_parser("tasks", help="start, list, check or generate tasks")
    verbs = tasks.add_subparsers(metavar="VERB", required=True)
    where = "a task, a folder of tasks, an index, or `starter`"
    new = _add(verbs, "new", "tasks:new_task", "write a working bundle to edit", json=False)
    new.add_argument("path", type=arguments.path, metavar="DIR", help="its name is the task's id")
    listing = _add(verbs, "list", "tasks:list_tasks", "each task, and what it needs")
    listing.add_argument("path", nargs="?", default="starter", help=where)
    check = _add(verbs, "check", "tasks:check_tasks", "see that only the solutions score 1")
    check.add_argument("path", help=where)
    check.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for `run`")
    generate = _add(verbs, "generate", "generate:command", "write tasks from seeded families")
    generate.add_argument("-o", "--output", type=arguments.path, required=True, metavar="DIR")
    generate.add_argument("--families", nargs="+", metavar="NAME", help="by default, all")
    generate.add_argument("--count", type=int, metavar="N", help="tasks of each family")
    generate.add_argument("--seed", type=int, metavar="S", help="another gives other tasks")
    return parser


def _add_assets(commands: Any) -> None:
    command = _add(commands, "import", "assets:import_", "store a benchmark's files in the farm")
    command.add_argument("benchmark", metavar="NAME", help="such as osworld")
    command.add_argument(
        "--checkout", type=arguments.path, metavar="DIR", help="its code, for its graders"
    )
    command.add_argument("--tasks", type=arguments.path, metavar="DIR", help="for tasks.suite=NAME")
    command.add_argument(
        "--downloads", type=arguments.path, metavar="DIR", help="the files that tasks fetch"
    )
    command.add_argument(
        "--disk", type=arguments.path, metavar="QCOW2", help="for desktop.image=NAME-disk"
    )
    _add(commands, "assets", "assets:assets", "list what was imported")


def _add_run(commands: Any) -> None:
    run = _add(commands, "run", "run:run", "run episodes, and report on them")
    run.epilog, run.formatter_class = _RUN_HELP, argparse.RawDescriptionHelpFormatter
    _add_hydra(run)
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over each KEY=A,B")
    run.add_argument("-d", "--detach", action="store_true", help="submit, and return at once")
    attach = _add(commands, "attach", "run:attach", "follow runs or jobs to their end")
    attach.add_argument("runs", nargs="+", metavar="NAME", help=_RUN_OR_JOB)


def _add_hydra(command: argparse.ArgumentParser) -> None:
    command.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a Hydra override")
    command.add_argument(
        "-cd", "--config-dir", type=arguments.path, metavar="DIR", help="your own configs"
    )
    command.add_argument("-cn", "--config-name", metavar="NAME", help="start from DIR/NAME.yaml")
    command.add_argument("--cfg", action="store_true", help="print the settings, and run nothing")


def _add_jobs(commands: Any) -> None:
    for name, kind in KINDS.items():
        job = _add(commands, name, "jobs.start:command", kind.help)
        job.set_defaults(kind=name)
        job.epilog = "Running the same name again resumes it."
        _add_hydra(job)
        job.add_argument("-d", "--detach", action="store_true", help="start it, and return at once")
        job.add_argument("--cluster", action="store_true", help="run it as a Kubernetes Job")
        job.add_argument(
            "--gpus", type=arguments.up_to(1024), metavar="N", help="for that Job's pod"
        )
    _add(commands, "jobs", "jobs.browse:jobs", "list the long jobs")
    logs = _add(commands, "logs", "jobs.browse:logs", "print a job's log")
    logs.add_argument("-f", "--follow", action="store_true", help="until the job ends")
    curves = _add(commands, "curves", "jobs.browse:curves", "print a job's curves as CSV")
    curves.add_argument(
        "--tensorboard", type=arguments.path, metavar="DIR", help="write its events instead"
    )
    fetch = _add(commands, "download", "jobs.browse:download", "fetch a job's files", json=False)
    for command in (logs, curves, fetch):
        command.add_argument("job", metavar="JOB")
    fetch.add_argument("path", nargs="?", metavar="PATH", help="by default, its output")
    fetch.add_argument(
        "-o", "--output", type=arguments.path, metavar="DIR", help="by default, ./JOB"
    )


def _add_reading(commands: Any) -> None:
    _add(commands, "runs", "browse:runs", "list the runs")
    episodes = _add(commands, "episodes", "browse:episodes", "list a run's episodes")
    episodes.add_argument("run", metavar="RUN")
    report = _add(commands, "report", "report:command", "print a run's figures")
    report.add_argument("run", metavar="RUN")
    compare = _add(commands, "compare", "compare:command", "compare runs, task by task")
    compare.add_argument("runs", nargs="+", metavar="RUN", help=_RUN_OR_SWEEP)
    for command in (report, compare):
        command.add_argument("--format", choices=["table", "markdown", "csv", "json"])
    export = _add(commands, "export", "export:command", "write a run to files", json=False)
    export.add_argument("run", metavar="RUN")
    export.add_argument("--format", choices=["parquet", "osworld", "gif"], default="parquet")
    export.add_argument("--episode", metavar="ID", help="only this episode, or a task's first")
    export.add_argument("-o", "--output", type=arguments.path, metavar="PATH")
    view = _add(commands, "view", "view:view", "open the viewer in a browser", json=False)
    view.add_argument("run", nargs="?", metavar="NAME", help="a run or a job")
    live = _add(commands, "open", "open:command", "look around a live desktop", json=False)
    live.add_argument("what", metavar="TASK", help="its id or path, or with --run an episode")
    live.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for `run`")
    live.add_argument("--run", metavar="RUN", help="replay an episode of this run")
    live.add_argument(
        "--step", type=arguments.up_to(10**8), metavar="N", help="only its first N steps"
    )
    for command in (view, live):
        command.add_argument(
            "--port", type=arguments.up_to(65535), default=0, help="on one machine; 8642 if free"
        )
        command.add_argument("--no-browser", action="store_true", help="only print the address")


def _add_control(commands: Any) -> None:
    for name, summary in (("cancel", "stop runs or jobs"), ("delete", "delete runs or jobs")):
        command = _add(commands, name, f"control:{name}", summary, json=False)
        command.add_argument("runs", nargs="+", metavar="NAME", help=_RUN_OR_JOB)
    machines = _add(commands, "machines", "attached:machines", "list those of desktop=attach")
    verbs = machines.add_subparsers(metavar="VERB")
    restore = _add(verbs, "restore", "attached:restore", "put them back in service", json=False)
    restore.add_argument("names", nargs="+", metavar="NAME")
    asks = _add(commands, "approvals", "control:approvals", "list commands that wait for a person")
    asks.add_argument("run", nargs="?", metavar="RUN")
    for name, summary in (("approve", "let a waiting command run"), ("reject", "refuse one")):
        command = _add(commands, name, "control:decide", summary, json=False)
        command.add_argument("id", metavar="ID", help="from `deskfarm approvals`")
        command.add_argument("--note", default="", help="for the record, and the model")
        command.set_defaults(approve=name == "approve")


def _add(
    commands: Any, name: str, handler: str, summary: str, *, json: bool = True
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    if json:
        parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    return parser
