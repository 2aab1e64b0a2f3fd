"""A run's results as a trainer wants them: whole groups, with tokens and pixels on request."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol

from cachetools import cached

from deskfarm.core import advantages
from deskfarm.core.advantages import RewardSpec
from deskfarm.core.calls import Image, Message, ModelCall, Prompt
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.records import Episode, Group, Result
from deskfarm.core.references import Reference, digest_in
from deskfarm.core.task import Task

_DOWNLOAD_THREADS = 8


@dataclass(frozen=True)
class Sample:
    """One turn of the agent, as the model's server saw it. It is plain data, and can be pickled."""

    episode: str
    """The id of the episode."""
    step: int
    """The step of the episode, counted from 0."""
    messages: list[Message] = field(repr=False)
    """The prompt, as chat messages."""
    prompt_token_ids: list[int] = field(repr=False)
    """The prompt, as the server tokenised it."""
    images: list[bytes] = field(repr=False)
    """PNGs of the very pixels that were sent, in the prompt's order."""
    text: str = field(repr=False)
    """The reply, as the server decoded it."""
    token_ids: list[int] = field(repr=False)
    """The tokens of the reply, as the server sampled them."""
    logprobs: list[float] = field(repr=False)
    """The logprob of each of `token_ids`, under the weights that sampled it."""
    advantage: float
    """The advantage of every token of the reply, with this step's penalty if it has one."""
    weight_version: int | None
    """The version that answered, where 0 is the base model. None with no `policy.weights`."""


class Source(Protocol):
    """The part of a `Run` that groups are read from."""

    def group(self, key: str) -> Group: ...

    def retry(self, episode: str) -> bool: ...

    def episode(self, episode: str) -> Episode: ...

    def blob(self, digest: Reference) -> bytes: ...


@dataclass(frozen=True)
class SampledGroup:
    """The episodes of one task that are compared with each other, from `Run.samples`."""

    key: str
    """The group's key in its run."""
    task_id: str
    """The id of the task."""
    cli_preferred: bool | None
    """Whether the task is labelled as better done with the CLI. None if it has no label."""
    results: list[Result]
    """The episodes that were scored, in order."""
    failures: list[Result]
    """The episodes that failed for good. They have no samples, and never count as a reward of 0."""
    replaced: int
    """How many times an episode failed and was run again."""
    reward: RewardSpec
    """The settings by which rewards and advantages are computed."""
    source: Source = field(repr=False, compare=False)
    """The run from which `samples` downloads."""

    @property
    def rewards(self) -> list[float]:
        """The reward of each of `results`."""
        return [advantages.episode_reward(r, self.cli_preferred, self.reward) for r in self.results]

    @property
    def advantages(self) -> list[float]:
        """The advantage of each of `results`, before any step's penalty."""
        return advantages.episode_advantages(self.rewards, self.reward)

    @property
    def has_variance(self) -> bool:
        """False if the rewards are all equal, so that the group has nothing to teach."""
        return advantages.has_variance(self.rewards)

    def samples(self) -> list[Sample]:
        """Download a `Sample` for each turn of the agent, in every scored episode.

        Model calls that a tool made, or that summarised the history, are left out, and so are the
        steps before a branch's own. Samples that show the same screenshot share its bytes. An
        episode whose trajectory is damaged has no samples, and a warning says so. Raises `NotFound`
        if the group was discarded.
        """
        # With the condition, threads that ask for one blob together download it once.
        blob = cached({}, key=digest_in, condition=threading.Condition())(self.source.blob)

        def download(result: Result, advantage: float) -> list[Sample]:
            episode = self.source.episode(result.id)
            if len(episode.steps) < episode.step_count and not episode.damage:
                raise NotFound(f"the steps of episode {episode.id} were discarded")
            return list(samples_of(episode, advantage, self.reward, blob))

        with ThreadPoolExecutor(_DOWNLOAD_THREADS) as pool:
            by_episode = pool.map(download, self.results, self.advantages)
            return [sample for samples in by_episode for sample in samples]


def samples_of(
    episode: Episode, advantage: float, reward: RewardSpec, blob: Callable[[Reference], bytes]
) -> Iterator[Sample]:
    """Yield a `Sample` for each step of the episode in which the model replied.

    Each prompt repeats most of the last one, so the samples share their messages, and the objects
    for their token ids, which take four times the room of the lists that hold them.
    """
    message = cache(lambda digest: Message.from_bytes(blob(digest), digest))
    ids: dict[int, int] = {}
    for number, step in enumerate(episode.steps):
        if step.replayed or (call := step.reply) is None:
            continue
        prompt = Prompt.from_bytes(blob(call.prompt), call.prompt)
        prompt_token_ids, token_ids, logprobs = _tokens(call, prompt, episode)
        if not token_ids:
            continue
        messages = list(map(message, prompt.messages))
        yield Sample(
            episode=episode.id,
            step=number,
            messages=messages,
            prompt_token_ids=list(map(ids.setdefault, prompt_token_ids, prompt_token_ids)),
            images=[blob(image.image) for image in _images(messages)],
            text=call.text,
            token_ids=token_ids,
            logprobs=logprobs,
            advantage=advantages.step_advantage(advantage, step, reward),
            weight_version=call.weight_version,
        )


def _images(messages: Sequence[Message]) -> list[Image]:
    return [part for message in messages for part in message.parts if isinstance(part, Image)]


def _tokens(
    call: ModelCall, prompt: Prompt, episode: Episode
) -> tuple[list[int], list[int], list[float]]:
    """Text is never tokenised here: the same text can come from other tokens than were sampled."""
    server = f"policy: in episode {episode.id}, the server of {call.model} returned"
    if not prompt.token_ids or call.token_ids is None:
        raise BadInput(
            f"{server} no token ids, and training needs the very tokens that were sampled: "
            "use policy=vllm, or a server that honours `return_token_ids`"
        )
    logprobs = call.logprobs or []
    if len(logprobs) != len(call.token_ids):
        raise BadInput(
            f"{server} {len(logprobs) or 'no'} logprobs for {len(call.token_ids)} tokens, and "
            "training needs one for each: use policy=vllm, or a server that honours `logprobs`"
        )
    return prompt.token_ids, call.token_ids, logprobs


@dataclass
class _PartialGroup:
    group: Group
    ended: dict[int, Result] = field(default_factory=dict)
    retries: Counter[int] = field(default_factory=Counter)


class GroupCollector:
    """Collects a run's results into groups, and yields each when its last episode ends.

    Only the key of a finished group is kept, so memory does not grow with a long run.
    """

    def __init__(
        self, source: Source, reward: RewardSpec, retries: int, skip: Callable[[str], bool]
    ) -> None:
        self._source = source
        self._reward = reward
        self._retries = retries
        self._skip = skip
        self._unfinished: dict[str, _PartialGroup] = {}
        self._finished: set[str] = set()
        self._has_seen_tokens = False

    def groups(self, results: Iterable[Result]) -> Iterator[SampledGroup]:
        """`results` may repeat, as they do when the ledger is rebuilt."""
        for result in results:
            key = result.group
            # A cancelled episode runs when the run is resumed, so its group is not finished.
            if result.status == "cancelled" or key in self._finished or self._skip(key):
                continue
            self._check_tokens(result)
            if key not in self._unfinished:
                self._unfinished[key] = _PartialGroup(self._source.group(key))
            if self._completes(self._unfinished[key], result):
                self._finished.add(key)
                yield self._sampled(self._unfinished.pop(key))

    def _check_tokens(self, result: Result) -> None:
        """Check the first episode, so that a server without token ids is found out at once."""
        if result.status == "scored" and not self._has_seen_tokens:
            episode = self._source.episode(result.id)
            self._has_seen_tokens = any(samples_of(episode, 0, self._reward, self._source.blob))

    def _completes(self, unfinished: _PartialGroup, result: Result) -> bool:
        may_retry = result.status == "failed" and unfinished.retries[result.sample] < self._retries
        if may_retry and self._source.retry(result.id):
            unfinished.retries[result.sample] += 1
        else:
            unfinished.ended[result.sample] = result
        return len(unfinished.ended) == unfinished.group.samples

    def _sampled(self, finished: _PartialGroup) -> SampledGroup:
        group, ended = finished.group, [result for _, result in sorted(finished.ended.items())]
        task = Task.from_bytes(self._source.blob(group.task), f"task {group.task_id}")
        return SampledGroup(
            key=group.key,
            task_id=group.task_id,
            cli_preferred=task.cli_preferred,
            results=[result for result in ended if result.status == "scored"],
            failures=[result for result in ended if result.status == "failed"],
            replaced=finished.retries.total(),
            reward=self._reward,
            source=self._source,
        )
