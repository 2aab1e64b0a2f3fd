"""An agent whose model replies with one line, and is asked again if that line makes no sense."""

from deskfarm.agents import Action, Context, Message, Observation, Turn, Unparseable, actions

RULES = """\
You operate a desktop. Reply with exactly one line, which is one of:
click X Y
type TEXT
run SHELL COMMAND
done"""


class OneLiner:
    def __init__(self, context: Context, *, retries: int = 1) -> None:
        self._context = context
        self._retries = retries
        self._story = [f"Task: {context.instruction}"]

    def act(self, observation: Observation) -> Turn:
        for result in observation.results:
            printed = (result.output + result.stderr)[-500:]  # An error is at the end.
            self._story.append(f"Result: {result.refusal or printed}")
        if observation.slip:
            self._story.append(observation.slip)
        screen = [self._context.image(observation.screenshot)] if observation.screenshot else []
        for _ in range(1 + self._retries):
            prompt = [
                Message(role="system", parts=[RULES]),
                Message(role="user", parts=["\n".join(self._story), *screen]),
            ]
            line = self._context.complete(prompt).answer
            self._story.append(f"You: {line}")
            if action := self._read(line):
                return Turn(line, [action])
            self._story.append("Result: that is not one of the four lines.")
        raise Unparseable("the model gave none of the four lines")

    def _read(self, line: str) -> Action | None:
        verb, _, rest = line.partition(" ")
        match verb, rest.split():
            case "click", [x, y] if x.isdecimal() and y.isdecimal():
                # The model points at the picture that it was shown, which may have been shrunk.
                return actions.gui(f"pyautogui.click({x}, {y})", grid=self._context.image_size)
            case "type", _:
                return actions.gui(f"pyautogui.write({rest!r})")
            case "run", _:
                return actions.bash(rest)
            case "done", []:
                return actions.terminate()
        return None
