"""The routes of attached machines."""

from fastapi import APIRouter

from deskfarm.core.errors import Forbidden
from deskfarm.core.machines import MachineInfo
from deskfarm.core.names import Name
from deskfarm.ledger.machines import Machines
from deskfarm.scheduler.api.auth import Caller


def machine_routes(machines: Machines) -> APIRouter:
    router = APIRouter()

    @router.get("")
    def list_machines() -> list[MachineInfo]:
        """The operator's attached machines, and the state of each."""
        return machines.describe()

    @router.post("/{name}/restore")
    def restore_machine(name: Name, user: Caller) -> MachineInfo:
        """Put a machine back in service. Only an admin may."""
        if not user.admin:
            raise Forbidden("only an admin may put a machine back")
        return machines.restore(name)

    return router
