"""Notes on applications, for the teacher alone.

They go only into the teacher's system prompt, which a trajectory does not hold. What is left is
for the teacher to repeat them, and `Notes.leak` finds that.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from deskfarm.agents.prompts import system_prompt
from deskfarm.core.spec import AgentSpec, DesktopSpec
from deskfarm.core.task import Task
from deskfarm.tasks.applications import read_pages
from deskfarm.tasks.needs import application
from deskfarm.training.dataset.trajectory import Trajectory

SHIPPED = Path(__file__).with_name("notes")
QUOTE_WORDS = 6
"""This many words in a row make a quotation. So does the whole of a shorter sentence."""

_NAME = "briefing"
_PREFACE = (
    f"A private {_NAME} follows. Use what it says, but write as if you had always known it: "
    "never mention it, and never quote it."
)
_CODE = re.compile(r"^```.*?^```|`[^`\n]*`|^#+ [^\n]*", re.MULTILINE | re.DOTALL)

Words = tuple[str, ...]


def as_begun(agent: AgentSpec, earlier: Iterable[AgentSpec]) -> AgentSpec:
    """With an earlier prompt that has the same notes: a release may reword what precedes them."""
    by_notes = {each.prompt.partition(_PREFACE)[2]: each.prompt for each in earlier if each.prompt}
    prompt = agent.prompt and by_notes.get(agent.prompt.partition(_PREFACE)[2], agent.prompt)
    return agent.model_copy(update={"prompt": prompt})


class Notes:
    def __init__(self, pages: Mapping[str, str]) -> None:
        """`pages` are by application."""
        self._pages = pages
        self._phrases = {phrase for page in pages.values() for phrase in _phrases(page)}

    @classmethod
    def read(cls, folder: Path | None) -> "Notes":
        return cls(read_pages(folder or SHIPPED, "notes"))

    def applications(self, task: Task) -> tuple[str, ...]:
        """Those with notes among a task's. One that spans several but names none gets all."""
        named = self._pages.keys() & map(application, [task.domain, *task.needs])
        return tuple(sorted(named or (self._pages if task.domain == "multi_apps" else ())))

    def brief(self, agent: AgentSpec, desktop: DesktopSpec, names: Sequence[str]) -> AgentSpec:
        if not names:
            return agent
        ordinary = system_prompt(agent, (desktop.width, desktop.height))
        prompt = "\n\n".join([ordinary, _PREFACE, *(self._pages[name] for name in names)])
        return agent.model_copy(update={"prompt": prompt})

    def leak(self, trajectory: Trajectory) -> str | None:
        """Words that give the notes away, in anything that rows would show of a trajectory."""
        told, moves = _runs(trajectory.task.instruction), trajectory.moves
        if (_NAME,) not in told and any(_NAME in _words(move.sentence) for move in moves):
            return _NAME
        texts = [move.sentence for move in moves]
        texts += [f"{a.command}\n{a.output}\n{a.stderr}" for move in moves for a in move.actions]
        quoted = {run for text in texts for run in _runs(text) & self._phrases} - told
        return " ".join(min(quoted)) if quoted else None


def _phrases(page: str) -> Iterator[Words]:
    """Code is there to be used, and headings name what any task might, so only prose counts."""
    for sentence in re.split(r"[.!?](?:\s|$)|\n\s*(?:\n|[-*] )", _CODE.sub("\0", page)):
        for prose in sentence.split("\0"):
            words = _words(prose)
            yield from _windows(words, QUOTE_WORDS)
            if prose == sentence and 0 < len(words) < QUOTE_WORDS:
                yield words


def _runs(text: str) -> set[Words]:
    words = _words(text)
    return {run for size in range(1, QUOTE_WORDS + 1) for run in _windows(words, size)}


def _windows(words: Words, size: int) -> Iterator[Words]:
    return (words[at : at + size] for at in range(len(words) - size + 1))


def _words(text: str) -> Words:
    return tuple(re.findall(r"\w+", text.casefold()))
