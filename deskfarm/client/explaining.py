"""Has a judge write one sentence on each episode that scored below 1."""

import tempfile
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from deskfarm import inference
from deskfarm.agents.history import escape_special_tokens
from deskfarm.agents.screens import shrink
from deskfarm.client import judge_prompt
from deskfarm.client.run import Run
from deskfarm.core import limits
from deskfarm.core.calls import Image, Message, ModelCall, Usage
from deskfarm.core.errors import BadInput, ContextFull, Outage, PolicyFailed, PolicyUnusable
from deskfarm.core.names import TEMPORARY_CREDENTIAL_PREFIX
from deskfarm.core.records import Attempt, Explanation, Result
from deskfarm.core.settings import Settings
from deskfarm.core.spec import JudgeSpec, PolicySpec
from deskfarm.inference.chat import ChatPolicy
from deskfarm.inference.credentials import key_for
from deskfarm.local.farm import judges_key
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore

_LONGEST_SIDE = 1280
_LONG_ACCOUNTS = (16_000, 4000)
"""In characters of steps."""
_SHORTEST_ACCOUNT = 1000


@dataclass(frozen=True)
class Outcome:
    """What came of asking about one episode."""

    episode: str
    explanation: Explanation | None = None
    error: str | None = None
    usage: Usage = field(default_factory=Usage)


class Explainer:
    """Calls the judge from this process, and so with this machine's key. Raises `BadInput`."""

    def __init__(self, run: Run, judge: JudgeSpec, say: Callable[[str], None]) -> None:
        self._run, self._say, self._model = run, say, judge.as_policy()
        self._cancel_token = CancelToken()
        self._sees = True
        self._key = _checked_key(judge, run.info().spec.policy)

    def explain(
        self, results: Sequence[Result], concurrency: int
    ) -> Generator[Outcome, None, None]:
        """Yield each as it comes. Raises `Outage` or `PolicyUnusable` if the judge cannot go on."""
        with ThreadPoolExecutor(concurrency) as pool:
            futures: list[Future[Outcome]] = []
            try:
                futures += (pool.submit(self._explain, result) for result in results)
                yield from (future.result() for future in as_completed(futures))
            except (Outage, PolicyUnusable) as error:
                raise type(error)(_about_the_judge(error)) from error
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self._cancel_token.revoke()

    def _explain(self, result: Result) -> Outcome:
        attempts = self._run.attempts(result.id) if result.attempt else []
        attempt = next((each for each in attempts if each.id == result.attempt), None)
        if attempt is None or attempt.error:
            return Outcome(result.id, error="its trajectory was discarded, or is damaged")
        # A policy keeps each prompt in a store. These are of no use afterwards.
        with tempfile.TemporaryDirectory() as scratch:
            blobs = Blobs(FolderStore(Path(scratch)))
            judge = ChatPolicy(self._model, blobs, self._cancel_token, key=self._key)
            with closing(judge):
                try:
                    sentence, error = _sentence_in(self._ask(judge, blobs, result, attempt)), None
                except PolicyUnusable:
                    raise
                except (PolicyFailed, ContextFull) as failure:
                    sentence, error = None, _about_the_judge(failure)
        usage = sum((call.usage for call in judge.take_calls()), Usage())
        if sentence is None:
            return Outcome(result.id, error=error, usage=usage)
        written = Explanation(episode=result.id, model=self._model.model or "", sentence=sentence)
        return Outcome(result.id, written, usage=usage)

    def _ask(self, judge: ChatPolicy, blobs: Blobs, result: Result, attempt: Attempt) -> ModelCall:
        """A judge that takes no long prompt, or no images, is asked again with less."""
        instruction = next(iter(attempt.instructions), None) or self._run.instruction(result)
        screens: list[str | Image] = []
        for caption, screen in judge_prompt.screens_of(result, attempt) if self._sees else ():
            png = shrink(self._run.blob(screen), _LONGEST_SIDE)
            screens += [caption, Image(image=blobs.put(png))]

        def ask(characters: int, shown: Sequence[str | Image]) -> ModelCall:
            account = judge_prompt.account_of(instruction, result, attempt, characters)
            system = Message(role="system", parts=[judge_prompt.SYSTEM])
            user = Message(role="user", parts=[escape_special_tokens(account), *shown])
            return judge.complete([system, user], "judge")

        for characters in _LONG_ACCOUNTS:
            try:
                return ask(characters, screens)
            except ContextFull:
                continue
            except PolicyFailed as failure:
                if not screens or "agent.max_images" not in str(failure):
                    raise
                self._stop_showing_screens()
                return self._ask(judge, blobs, result, attempt)
        return ask(_SHORTEST_ACCOUNT, [])

    def _stop_showing_screens(self) -> None:
        saw, self._sees = self._sees, False
        if saw:
            self._say(f"{self._model.model} refuses screenshots, so it reads only text.")


def _checked_key(judge: JudgeSpec, policy: PolicySpec) -> str | None:
    """If the run's policy took its key from the environment, that key goes to no other host."""
    took_key = (policy.credential or "").startswith(TEMPORARY_CREDENTIAL_PREFIX)
    owners = [policy.model_copy(update={"credential": None})] if took_key else []
    model, key = judge.as_policy(), judges_key(judge, owners) or None
    try:
        key = key_for(model, Settings.load()) or key
        inference.probe(model, key)
    except BadInput as error:
        is_withheld = not key and judges_key(judge, [])
        why = ". The key that is set went to this run's policy, so it is kept from other hosts"
        raise BadInput(_about_the_judge(error) + (why if is_withheld else "")) from error
    return key


def _sentence_in(call: ModelCall) -> str:
    if call.is_cut:
        raise PolicyFailed("its reply was cut short: raise judge.max_tokens")
    if not (text := " ".join(call.answer.split())):
        raise PolicyFailed("its reply was empty")
    most = limits.SENTENCE_CHARACTERS
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _about_the_judge(error: Exception) -> str:
    return str(error).replace("policy.", "judge.").replace("the policy", "the judge")
