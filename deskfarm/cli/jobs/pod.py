"""`python -m deskfarm.cli.jobs.pod NAME`: what a cluster Job's pod runs.

Its status tells Kubernetes what to do: 1 and 2 end the Job, and any other brings a new pod.
"""

import os
import signal
import sys

from deskfarm.cli.jobs import inputs, start
from deskfarm.cli.jobs.kinds import KINDS, resolve
from deskfarm.cli.output import say
from deskfarm.client import Farm, connect
from deskfarm.core.errors import BadInput, DeskfarmError, Outage, Unreachable
from deskfarm.core.jobs import INTERRUPTED_EXIT


def main(name: str) -> int:
    try:
        with connect(say=say) as farm:
            _resume(name, farm)
    except KeyboardInterrupt:
        return INTERRUPTED_EXIT
    except DeskfarmError as error:
        say(f"deskfarm: {error}")
        return os.EX_TEMPFAIL if isinstance(error, Outage | Unreachable) else 1
    return 0


def _resume(name: str, farm: Farm) -> None:
    info = farm.job(name).info()
    if info.kind not in KINDS:
        raise BadInput(f"the cluster's deskfarm has no job of the kind {info.kind}")
    ours = {"name": name, "output": None, "tensorboard": None}
    spec = resolve(KINDS[info.kind].spec).checked(info.settings | ours)
    with farm.open_job(info.kind, spec) as job:
        job.say(f"Running in the pod {os.uname().nodename}.")
        with inputs.fetched(spec, farm, job, was_uploaded=True) as ready:
            start.run_job(info.kind, ready, farm, job)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main(sys.argv[1]))
