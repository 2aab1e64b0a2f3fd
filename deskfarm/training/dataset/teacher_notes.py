"""Teacher notes: advice on applications that the teacher is shown and the student is not.

The notes go only into the teacher's system prompt, which a trajectory does not hold. They can still
leak if the teacher repeats them, and `TeacherNotes.find_leak` detects that.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from deskfarm.agents.prompts import system_prompt
from deskfarm.core.spec import AgentSpec, DesktopSpec
from deskfarm.core.task import Task
from deskfarm.tasks.applications import read_pages
from deskfarm.tasks.needs import application
from deskfarm.training.dataset.trajectory import Trajectory

_SHIPPED = Path(__file__).with_name("notes")
_QUOTE_WORDS = 6
"""This many words in a row make a quotation. So does the whole of a shorter sentence."""

_NOTES_WORD = "briefing"
"""The teacher's prompt calls the notes this, so a reply with the word gives them away."""
_PREFACE = (
    f"A private {_NOTES_WORD} follows. Use what it says, but write as if you had always known it: "
    "never mention it, and never quote it."
)
_CODE = re.compile(r"^```.*?^```|`[^`\n]*`|^#+ [^\n]*", re.MULTILINE | re.DOTALL)

Words = tuple[str, ...]


def with_original_prompt(agent: AgentSpec, earlier: Iterable[AgentSpec]) -> AgentSpec:
    """Reuses the prompt of the job's earlier run with the same notes, if there is one.

    A release may reword the text before the notes, and the job must still resume.
    """
    by_notes = {each.prompt.partition(_PREFACE)[2]: each.prompt for each in earlier if each.prompt}
    prompt = agent.prompt and by_notes.get(agent.prompt.partition(_PREFACE)[2], agent.prompt)
    return agent.model_copy(update={"prompt": prompt})


class TeacherNotes:
    def __init__(self, pages: Mapping[str, str]) -> None:
        """`pages` maps an application's name to its notes."""
        self._pages = pages
        self._phrases = {phrase for page in pages.values() for phrase in _phrases(page)}

    @classmethod
    def read(cls, folder: Path | None) -> Self:
        return cls(read_pages(folder or _SHIPPED, "notes"))

    def applications(self, task: Task) -> tuple[str, ...]:
        """The task's applications that have notes. A `multi_apps` task that names none gets all."""
        named = self._pages.keys() & map(application, [task.domain, *task.needs])
        return tuple(sorted(named or (self._pages if task.domain == "multi_apps" else ())))

    def add_to_prompt(
        self, agent: AgentSpec, desktop: DesktopSpec, names: Sequence[str]
    ) -> AgentSpec:
        if not names:
            return agent
        ordinary = system_prompt(agent, (desktop.width, desktop.height))
        prompt = "\n\n".join([ordinary, _PREFACE, *(self._pages[name] for name in names)])
        return agent.model_copy(update={"prompt": prompt})

    def find_leak(self, trajectory: Trajectory) -> str | None:
        """Returns words that give the notes away, from any text that the rows would show."""
        in_instruction, steps = _ngrams(trajectory.task.instruction), trajectory.steps
        if (_NOTES_WORD,) not in in_instruction and any(
            _NOTES_WORD in _words(step.sentence) for step in steps
        ):
            return _NOTES_WORD
        texts = [step.sentence for step in steps]
        texts += [f"{a.command}\n{a.output}\n{a.stderr}" for step in steps for a in step.actions]
        quoted = {
            ngram for text in texts for ngram in _ngrams(text) & self._phrases
        } - in_instruction
        return " ".join(min(quoted)) if quoted else None


def _phrases(page: str) -> Iterator[Words]:
    """The phrases that count as quotations. Code is meant to be used, and headings name what any
    task might mention, so only prose counts.
    """
    for sentence in re.split(r"[.!?](?:\s|$)|\n\s*(?:\n|[-*] )", _CODE.sub("\0", page)):
        for prose in sentence.split("\0"):
            words = _words(prose)
            yield from _ngrams_of_size(words, _QUOTE_WORDS)
            if prose == sentence and 0 < len(words) < _QUOTE_WORDS:
                yield words


def _ngrams(text: str) -> set[Words]:
    words = _words(text)
    return {ngram for size in range(1, _QUOTE_WORDS + 1) for ngram in _ngrams_of_size(words, size)}


def _ngrams_of_size(words: Words, size: int) -> Iterator[Words]:
    return (words[at : at + size] for at in range(len(words) - size + 1))


def _words(text: str) -> Words:
    return tuple(re.findall(r"\w+", text.casefold()))
