from deskfarm.core.calls import Message
from deskfarm.core.task import Task
from deskfarm.inference import open_policy
from deskfarm.runtime.cancellation import CancelToken

HELLO = [Message(role="user", parts=["Hello."])]


def task_with(**solutions):
    return Task(id="tidy", format="cua-gym", instruction="Tidy up.", solutions=solutions)


def policy_for(spec, blobs, *, task=None, mode="hybrid", cancel_token=None, key=None, **more):
    task, cancel_token = task or task_with(), cancel_token or CancelToken()
    return open_policy(
        spec, task=task, mode=mode, blobs=blobs, cancel_token=cancel_token, key=key, **more
    )


class SleeplessToken(CancelToken):
    """Notes each pause and its reason, instead of taking it."""

    def __init__(self):
        super().__init__()
        self.pauses = []

    def sleep(self, seconds):
        self.pauses.append((seconds, self.waiting))
        self.check()
