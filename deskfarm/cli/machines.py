"""`deskfarm machines`, which lists and restores the machines of `desktop=attach`."""

from argparse import Namespace

from deskfarm.cli.output import say, show, show_json, show_table
from deskfarm.client import connect
from deskfarm.core.machines import MachineInfo


def machines(args: Namespace) -> int:
    with connect() as farm:
        listed = farm.machines()
    if args.json:
        for machine in listed:
            show_json(machine.model_dump(mode="json"))
    elif listed:
        rows = [[each.name, each.pool, each.state, _detail(each)] for each in listed]
        show_table(["Machine", "Pool", "State", ""], rows)
    else:
        say("This farm has no attached machines. DESKFARM_MACHINES lists them.")
    return 0


def restore(args: Namespace) -> int:
    with connect() as farm:
        for name in args.names:
            show(f"{farm.restore_machine(name).name} is in service, and is reset before its use.")
    return 0


def _detail(machine: MachineInfo) -> str:
    if machine.since:
        return f"since {machine.since.astimezone():%Y-%m-%d %H:%M}: {machine.reason}"
    return f"to {machine.holder}" if machine.holder else ""
