"""`waits.after_action`: a fixed sleep between each action and its screenshot."""

from dataclasses import dataclass

from deskfarm.core.actions import Action
from deskfarm.core.desktop import Desktop, Outcome
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers.episode.loop import Runner


@dataclass(frozen=True)
class Paced:
    runner: Runner
    desktop: Desktop
    seconds: float
    cancel_token: CancelToken

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome:
        if not self.seconds:
            return self.runner.run(action, screenshot=screenshot)
        outcome = self.runner.run(action, screenshot=False)
        self.cancel_token.sleep(self.seconds)
        picture = self.desktop.observe() if screenshot else None
        return Outcome(outcome.completed, picture, outcome.waited + self.seconds)
