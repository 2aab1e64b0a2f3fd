"""A handle on one run."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from urllib.parse import quote

from deskfarm.analysis.score_changes import ScoreChanges, score_changes
from deskfarm.client.connection import Connection
from deskfarm.client.files import group_of, upload_tasks
from deskfarm.client.samples import GroupCollector, SampledGroup
from deskfarm.core.advantages import RewardSpec
from deskfarm.core.errors import BadInput, Damaged, DeskfarmError, NotFound
from deskfarm.core.names import name_for
from deskfarm.core.records import Attempt, Episode, Explanation, Group, Result
from deskfarm.core.references import Reference
from deskfarm.core.task import Grade, Task
from deskfarm.protocol.probes import Probe, ReplicaReplies
from deskfarm.protocol.runs import Deletion, FeedPage, Progress, Receipt, RunInfo
from deskfarm.tasks import LoadedTask

log = logging.getLogger("deskfarm")

_GONE = "its trajectory was discarded, or the store has lost it"

_START = "0-0"


class RunStopped(DeskfarmError):
    """The farm stopped a run by itself, as at `max_cost` or for a model that cannot be used.

    The episodes that were left are cancelled, and submitting the run again resumes it.
    """

    def __init__(self, run: str, cause: str) -> None:
        super().__init__(f"the run {run} was stopped: {cause}")
        self.cause = cause
        """Why the farm stopped the run."""


class Run:
    """A handle on one run, from `Farm.submit` or `Farm.run`."""

    def __init__(
        self,
        connection: Connection,
        name: str,
        receipt: Receipt | None = None,
        warn: Callable[[str], None] = log.warning,
    ) -> None:
        self.name = name
        """The run's name."""
        self.receipt = receipt
        """Whether the submission started or resumed the run. None unless from `Farm.submit`."""
        self._connection = connection
        self._lacks_steps = False
        self._warn = warn
        self._path = f"/runs/{name}"

    def info(self) -> RunInfo:
        """Return the run's settings, owner, provenance and progress."""
        return self._connection.call(RunInfo, "GET", self._path)

    def groups(self) -> list[Group]:
        """List the run's groups, ended or not. A group is one task and its samples."""
        return self._connection.call(list[Group], "GET", f"{self._path}/groups")

    def group(self, key: str) -> Group:
        """Return the group with this key. Raises `NotFound` if there is none."""
        return self._connection.call(Group, "GET", self._group_path(key))

    def episodes(self, *, wait: bool = True) -> Iterator[Episode]:
        """Yield each episode once, with its steps, as it ends, until the run has finished.

        With `wait=False`, only the episodes that have already ended are yielded.
        """
        return map(self.with_steps, self.results(wait=wait))

    def with_steps(self, result: Result) -> Episode:
        """Download the steps of a result's episode. If they are gone, its `damage` says so."""
        episode = self.episode(result.id) if result.attempt else Episode(**dict(result))
        if episode.damage or episode.steps or not (episode.attempt and episode.step_count):
            return episode
        if not self._lacks_steps:  # Training discards most of its trajectories, so say it once.
            self._lacks_steps = True
            log.warning("The steps of %s, and maybe of others, are left out: %s", result.id, _GONE)
        return episode.model_copy(update={"damage": _GONE})

    def results(self, *, wait: bool = True) -> Iterator[Result]:
        """Yield the same as `episodes` without the steps, which is much cheaper."""
        for page in self.follow(wait=wait):
            yield from page.results

    def follow(self, *, wait: bool = True, seconds: float = 0.5) -> Iterator[FeedPage]:
        """Yield new results and the run's progress at least every `seconds`, until it finishes."""
        seen: dict[str, object] = {}
        for page in self._pages(wait=wait, seconds=seconds):
            # A ledger that was rebuilt announces everything again.
            new_results = [
                result for result in page.results if seen.get(result.id) != _ending(result)
            ]
            seen |= {result.id: _ending(result) for result in new_results}
            yield page.model_copy(update={"results": new_results})

    def samples(
        self,
        reward: RewardSpec | None = None,
        *,
        retries: int = 0,
        skip: Callable[[str], bool] = lambda key: False,
        wait: bool = True,
        stop: threading.Event | None = None,
    ) -> Iterator[SampledGroup]:
        """Yield each group once for training, as its last episode ends.

        `reward` sets the rewards and advantages, and defaults to HybridCUA's. In an open run, a
        failed episode is run again up to `retries` times, unless its failure is `final`. `skip` is
        true of the keys to pass over, such as those used before a restart. With `wait=False`, only
        the groups that have ended are yielded. Another thread can end the wait by setting `stop`.

        Tokens and screenshots are downloaded only by `SampledGroup.samples`. Raises `RunStopped` if
        the farm stops the run, and `BadInput` at the first scored episode if the model's server
        returned no token ids or logprobs.
        """
        policy = self.info().spec.policy
        if not policy.is_model:
            raise BadInput(
                f"policy={policy.kind} calls no model, so the run {self.name} has no token ids "
                "to train on: use policy=vllm"
            )
        pages = takewhile(lambda _: not (stop and stop.is_set()), self._pages(wait=wait))

        def results() -> Iterator[Result]:
            for page in pages:
                yield from page.results
                if wait and page.caught_up and page.progress.finished and page.progress.stopped:
                    raise RunStopped(self.name, page.progress.stopped)

        return GroupCollector(self, reward or RewardSpec(), retries, skip).groups(results())

    def episode(self, episode: str) -> Episode:
        """Return an episode that has ended, with its steps. Raises `NotFound` for any other."""
        found = self._connection.call(Episode, "GET", self._episode_path(episode))
        if found.damage:
            log.warning("The steps of %s are left out: %s", episode, found.damage)
        return found

    def attempts(self, episode: str) -> list[Attempt]:
        """List an episode's attempts, each with its set-up log, grader's output and error."""
        return self._connection.call(
            list[Attempt], "GET", f"{self._episode_path(episode)}/attempts"
        )

    def grade(self, episode: Result) -> Grade | None:
        """Return what the episode's grader printed and kept, or None if it was not scored."""
        attempts = self.attempts(episode.id) if episode.status == "scored" else []
        return next((attempt.grade for attempt in attempts if attempt.id == episode.attempt), None)

    def score_changes(self) -> ScoreChanges:
        """Compare a regrade's scores so far with those of its source, which must still exist."""
        if (origin := self.info().regraded) is None:
            raise BadInput(
                f"the run {self.name} is not a regrade: `deskfarm compare` takes any two"
            )
        source = Run(self._connection, origin.run)
        if source.info().created != origin.created:
            raise NotFound(f"the run {origin.run} was deleted, and another has its name")
        return score_changes(source.results(wait=False), self.results(wait=False))

    def explanations(self) -> list[Explanation]:
        """List the sentences that `deskfarm triage` has had a judge write, one for an episode."""
        return self._connection.call(list[Explanation], "GET", f"{self._path}/explanations")

    def add_explanations(self, explanations: Sequence[Explanation]) -> None:
        body = [each.model_dump() for each in explanations]
        self._connection.send("POST", f"{self._path}/explanations", json=body)

    def instruction(self, episode: Result) -> str:
        """Return what the agent was first told. Some tasks know that only once they are set up."""
        for attempt in self.attempts(episode.id) if episode.attempt else []:
            if attempt.id == episode.attempt and attempt.instructions:
                return attempt.instructions[0]
        return Task.from_bytes(self.blob(self.group(episode.group).task), "task").instruction

    def outputs(self, episode: Result) -> dict[str, bytes]:
        """Download the files that an errand returned, by path.

        If the files were refused, there are none, and the output of `grade` says why. Raises
        `BadInput` if the attempt's object in the store is damaged or gone.
        """
        if episode.status == "scored" and (damage := self.with_steps(episode).damage):
            raise Damaged(f"the files of {episode.id} cannot be read: {damage}")
        grade = self.grade(episode)
        kept = grade.outputs if grade else {}
        return {path: self.blob(digest) for path, digest in kept.items()}

    def blob(self, digest: Reference) -> bytes:
        """Download a screenshot, a message or a prompt by the reference that a step gives."""
        return self._connection.send("GET", f"/blobs/{digest}")

    def add(self, key: str, task: LoadedTask, samples: int = 1) -> None:
        """Give an open run a group of `samples` episodes of `task`.

        A key that the run already has adds nothing, so a program that restarts can add its groups
        again. The task is refused with `BadInput`, or warned of, as in a submission.
        """
        upload_tasks(self._connection, [task])
        group = group_of(task, samples, key).model_dump(mode="json")
        for warning in self._connection.call(
            list[str], "POST", f"{self._path}/groups", json=[group]
        ):
            self._warn(warning)

    def retry(self, episode: str) -> bool:
        """Run a failed episode again, ahead of the queue.

        Returns False if the run is not open, or if the failure is `final`.
        """
        return self._connection.call(bool, "POST", f"{self._episode_path(episode)}/retry")

    def discard(self, key: str) -> None:
        """Delete the trajectories of a group's ended episodes. Their results stay in reports."""
        self._connection.send("DELETE", f"{self._group_path(key)}/trajectories")

    def probe(self, probe: Probe) -> list[ReplicaReplies]:
        """Have each replica that serves the run answer a trainer's probe. No episode is played."""
        body = probe.model_dump(mode="json")
        return self._connection.call(
            list[ReplicaReplies], "POST", f"/probes/{self.name}", json=body
        )

    def close(self) -> None:
        """Take no more groups, so that an open run finishes once its episodes have ended."""
        self._connection.send("POST", f"{self._path}/close")

    def cancel(self) -> Progress:
        """Cancel every episode that has not ended. Submitting the run again resumes it."""
        return self._connection.call(Progress, "POST", f"{self._path}/cancel")

    def delete(self) -> Deletion:
        """Delete a run that has finished, with its trajectories.

        Raises `BadInput` while the run is going, or while its job may still resume.
        """
        return self._connection.call(Deletion, "DELETE", self._path, timeout=3600)

    def _pages(self, *, wait: bool, seconds: float = 0.5) -> Iterator[FeedPage]:
        cursor, ids, rewound_at = _START, set[str](), 0
        while True:
            params = {"after": cursor, "wait": seconds if wait else 0}
            page = self._connection.call(FeedPage, "GET", f"{self._path}/feed", params=params)
            cursor, progress = page.cursor, page.progress
            ids.update(result.id for result in page.results)
            ended = progress.scored + progress.failed + progress.cancelled
            if page.caught_up and len(ids) < ended != rewound_at:
                # Redis was lost after the counts were read, or its new feed is behind the cursor.
                cursor, rewound_at = _START, ended
                page = page.model_copy(update={"caught_up": False})
            yield page
            if page.caught_up and (progress.finished or not wait):
                return

    def _group_path(self, key: str) -> str:
        return f"{self._path}/groups/{name_for(key)}"

    def _episode_path(self, episode: str) -> str:
        return f"{self._path}/episodes/{quote(episode, safe='')}"


def _ending(result: Result) -> object:
    """What tells a new result from a repeated one. An episode that is retried can fail again."""
    return (result.attempt, result.attempts) if result.status == "failed" else result.status
