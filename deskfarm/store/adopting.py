"""Copies what a recorded step names into another attempt, which must outlive the first."""

from deskfarm.core.calls import Image, Message, ModelCall, Prompt
from deskfarm.core.records import Step
from deskfarm.core.references import Reference
from deskfarm.store.blobs import Blobs


class Adopter:
    """Use one for all of an attempt's steps, since each prompt repeats most of the last."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._images: dict[Reference, Reference] = {}
        self._messages: dict[Reference, Reference] = {}

    def step(self, step: Step) -> Step:
        """Raises `NotFound` if its trajectory was deleted, or `Damaged`."""
        calls = list(map(self.call, step.calls))
        actions = [
            action.model_copy(update={"images": list(map(self.image, action.images))})
            for action in step.actions
        ]
        screenshot = step.screenshot and self.image(step.screenshot)
        return step.model_copy(
            update={"calls": calls, "actions": actions, "screenshot": screenshot}
        )

    def call(self, call: ModelCall) -> ModelCall:
        prompt = self._blobs.load(Prompt, call.prompt)
        prompt = prompt.model_copy(update={"messages": list(map(self._message, prompt.messages))})
        return call.model_copy(update={"prompt": self._blobs.put(prompt.to_bytes())})

    def image(self, reference: Reference) -> Reference:
        if reference not in self._images:
            self._images[reference] = self._blobs.put_image(self._blobs.get(reference))
        return self._images[reference]

    def _message(self, reference: Reference) -> Reference:
        if reference not in self._messages:
            message = self._blobs.load(Message, reference)
            parts = [
                Image(image=self.image(part.image)) if isinstance(part, Image) else part
                for part in message.parts
            ]
            copy = message.model_copy(update={"parts": parts})
            self._messages[reference] = self._blobs.put(copy.to_bytes())
        return self._messages[reference]
