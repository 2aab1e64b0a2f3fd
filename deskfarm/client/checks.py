"""Has the farm at `DESKFARM_URL` check itself, and checks the way there."""

from deskfarm.client.connection import Connection
from deskfarm.client.farm import connect
from deskfarm.core.errors import DeskfarmError, NotFound, Outage, Unreachable
from deskfarm.core.limits import MIB
from deskfarm.protocol.checks import Check
from deskfarm.runtime.packages import Say
from deskfarm.runtime.polling import poll
from deskfarm.store.chunking import CHUNK_BYTES

_SECONDS = 90
"""Long enough for a pull or a claim to fail, though not for every large image to arrive."""
_DOWN = "If the address is right, `helm test RELEASE --logs` says why a cluster's scheduler is down"


def check_farm(say: Say) -> list[Check]:
    try:
        with connect() as farm:
            connection = farm.connection
            connection.stop_retrying_in(0)
            connection.send("GET", "/me")
            reached = Check(part="scheduler", state="ok", detail=str(connection.endpoint.url))
            try:
                return [reached, _upload(connection), *_settled(connection, say)]
            except NotFound:
                detail = "not checked: upgrade the farm, whose scheduler has no checks"
                return [reached, Check(part="farm", state="skipped", detail=detail)]
    except (Unreachable, Outage) as error:
        return [Check(part="scheduler", state="failed", detail=f"{error}. {_DOWN}")]
    except DeskfarmError as error:
        return [Check(part="scheduler", state="failed", detail=str(error))]


def _upload(connection: Connection) -> Check:
    try:
        connection.send("POST", "/checks/upload", content=bytes(CHUNK_BYTES))
    except NotFound:
        raise
    except DeskfarmError as error:
        return Check(part="uploads", state="failed", detail=str(error))
    return Check(part="uploads", state="ok", detail=f"a chunk of {CHUNK_BYTES // MIB} MiB passes")


def _settled(connection: Connection, say: Say) -> list[Check]:
    checks: list[Check] = []

    def has_settled() -> bool:
        is_first = not checks
        checks[:] = connection.call(list[Check], "POST", "/checks")
        is_pending = any(check.state == "pending" for check in checks)
        if is_first and is_pending:
            say(f"Waiting up to {_SECONDS} s for the cluster's pods.")
        return not is_pending

    poll(has_settled, timeout=_SECONDS, interval=2)
    return checks
