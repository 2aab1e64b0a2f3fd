"""The part of `deskfarm triage` that asks a judge: its progress, its errors, and what is stored."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from deskfarm.cli.document import dollars
from deskfarm.cli.output import count, one_line, say
from deskfarm.cli.report import SHOWN
from deskfarm.client import Farm, Run
from deskfarm.client.explaining import Explainer
from deskfarm.core.calls import Usage
from deskfarm.core.records import Explanation, Result
from deskfarm.core.spec import JudgeSpec
from deskfarm.protocol.runs import EXPLANATIONS_PER_BATCH
from deskfarm.runtime import progress

SAVE_SECONDS = 10
"""A kill loses the sentences of at most this long."""


class Judging:
    """Asks a judge about one run, and stores its sentences as they come."""

    def __init__(self, farm: Farm, run: Run, judge: JudgeSpec, concurrency: int) -> None:
        self._run, self._judge, self._concurrency = run, judge, concurrency
        user, self._owner = farm.user(), run.info().owner
        self._may_store = user.admin or user.name == self._owner
        self._unsaved: list[Explanation] = []
        self._saved_at = time.monotonic()

    def fill_in(self, written: dict[str, Explanation], results: Sequence[Result]) -> bool:
        """Add what this judge has not yet written. False if it left any episode without."""
        done = {each.episode for each in written.values() if each.model == self._judge.model}
        wanted = [result for result in results if result.fell_short and result.id not in done]
        if not wanted:
            return True
        explainer = Explainer(self._run, self._judge, say)
        say(f"Asking {self._judge.model} about {count(len(wanted), 'episode')}.")
        if not self._may_store:
            say(f"The run is {self._owner}'s, so the sentences will not be stored.", "yellow")
        errors, usage = Counter[str](), Usage()
        try:
            with (
                progress.Counter("Asking the judge", len(wanted)) as counter,
                closing(explainer.explain(wanted, self._concurrency)) as outcomes,
            ):
                for outcome in outcomes:
                    usage += outcome.usage
                    counter.add()
                    if outcome.explanation:
                        written[outcome.episode] = outcome.explanation
                        self._keep(outcome.explanation)
                    else:
                        errors[one_line(outcome.error or "", 300)] += 1
        finally:
            self._save()
        cost = f", for {dollars(usage.cost)}" if usage.cost else ""
        say(f"The judge's tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out{cost}.")
        for error, episodes in errors.most_common(SHOWN):
            say(f"No sentence for {count(episodes, 'episode')}: {error}", "yellow")
        return not errors

    def _keep(self, explanation: Explanation) -> None:
        self._unsaved.append(explanation)
        is_due = time.monotonic() - self._saved_at > SAVE_SECONDS
        if is_due or len(self._unsaved) == EXPLANATIONS_PER_BATCH:
            self._save()

    def _save(self) -> None:
        if self._unsaved and self._may_store:
            self._run.add_explanations(self._unsaved)
        self._unsaved, self._saved_at = [], time.monotonic()
