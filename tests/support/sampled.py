"""Episodes with tokens and screenshots, played by hand on a real scheduler, with no desktop."""

from datetime import UTC, datetime

from deskfarm.analysis.steps import tally
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image, Message, ModelCall, Prompt, Usage
from deskfarm.core.records import Attempt, Step
from deskfarm.core.references import AttemptId
from deskfarm.store.attempt_blobs import AttemptBlobs
from tests.support.hands import claim
from tests.support.model import ScriptedModel, tokens

CLICK = ActionRecord(name="bash", kind="gui", exit_code=0)
COMMAND = ActionRecord(name="bash", kind="cli", exit_code=0)
TYPO = ActionRecord(name="bash", kind="cli", exit_code=127, stderr="not found")


def open_run(client, name):
    """The server has only to be there when the run is submitted."""
    with ScriptedModel([]) as model:
        return client.submit({"name": name, "policy": model.spec()}, tasks=[], open=True)


def screen(run, episode, step=0):
    return f"the screen of {run}/{episode} at step {step}".encode()


def play(farm, run, score, actions=(COMMAND,), *, version=None, asked=None, cost=0, **call):
    """End the run's next episode after a step for each action. With no score, it fails.

    `asked` is a message and its token ids, in place of the usual prompt.
    """
    held, steps = claim(farm, run), []
    episode = held.lease.episode
    blobs = AttemptBlobs(farm.store, AttemptId(run, episode, held.lease.attempt))
    for number, action in enumerate(actions):
        shown = Message(role="user", parts=[Image(image=blobs.put(screen(run, episode, number)))])
        shown, token_ids = asked or (shown, tokens(episode))
        prompt = Prompt(messages=[blobs.put(shown.to_bytes())], token_ids=token_ids)
        reply = {"text": "ok", "token_ids": tokens("ok"), "logprobs": [-0.5, -0.25]} | call
        made = ModelCall(
            prompt=blobs.put(prompt.to_bytes()), model="m", weight_version=version, **reply
        )
        steps.append(Step(calls=[made], actions=[action]))
    attempt = Attempt(
        id=held.lease.attempt, worker="w", started=datetime.now(UTC), seconds=1, steps=steps
    )
    blobs.store(attempt)
    fields = {**tally(steps), "weight_version": version, "usage": Usage(cost=cost)}
    fields |= {"attempt": attempt.id, "attempts": held.attempts}
    if score is None:
        result = held.group.result(episode, "failed", error="desktop: lost", **fields)
    else:
        result = held.group.result(episode, "scored", score=score, stop_reason="done", **fields)
    assert farm.services.leases.commit(held.lease, result)
    return result
