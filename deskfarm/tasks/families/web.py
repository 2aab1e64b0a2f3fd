"""A form on the intranet, and the task of filling it in rightly."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from deskfarm.tasks.families.calls import Call, forms, intranet
from deskfarm.tasks.families.dice import Dice
from deskfarm.tasks.families.family import Draft
from deskfarm.tasks.families.solution_steps import Steps, bash, gui, press, write

SITE = "http://localhost:8000"
_TO_TEXT = "sed -E '1,4d; s,(</?(t[rdh]|label|option|select|p)>)+, ,g'"


@dataclass(frozen=True)
class Field:
    """A tick box if its answer is a bool, a list if it has options, and otherwise a text."""

    label: str
    answer: str | bool
    options: Sequence[str] = ()
    stays: bool = False
    """The box starts with its answer, and so is guarded."""

    @property
    def name(self) -> str:
        return re.sub(r"\W+", "_", self.label.lower()).strip("_")

    @property
    def value(self) -> str:
        return self.answer if isinstance(self.answer, str) else "on" if self.answer else "off"

    def html(self) -> Call:
        if isinstance(self.answer, bool):
            return forms.box(self.name, self.label, self.answer == self.stays)
        if self.options:
            return forms.choice(self.name, self.label, ["", *self.options])
        return forms.text(self.name, self.label)

    def keys(self) -> str:
        if isinstance(self.answer, bool):
            return press("space")
        if self.options:  # Typing in a list would depend on the pauses between the keys.
            return press("down", self.options.index(self.answer) + 1)
        return write(self.answer)


@dataclass(frozen=True)
class Form:
    page: str
    title: str
    fields: Sequence[Field]

    @property
    def url(self) -> str:
        return f"{SITE}/{self.page}"

    def sent(self, fields: Iterable[Field]) -> Call:
        return forms.sent(self.page, {field.name: field.answer for field in fields})

    def draft(
        self, dice: Dice, instruction: str, *above: str | Call, solutions: Mapping[str, Steps]
    ) -> Draft:
        """`above` is what the page shows above its form."""
        form = intranet.form("Submit", *(field.html() for field in self.fields))
        kept = {field.name: field.answer for field in self.fields if field.stays}
        return Draft(
            instruction=instruction,
            files=dice.bystanders(),
            start=[intranet.write_page(self.page, self.title, *above, form)],
            opens=[self.url],
            goals={f"right_{f.name}": self.sent([f]) for f in self.fields if not f.stays},
            guards={"other_fields_unchanged": forms.kept(self.page, kept)} if kept else {},
            solutions=solutions,
        )

    def by_keys(self) -> Steps:
        steps, tabs = [], 0
        for field in self.fields:
            tabs += 1
            if not field.stays:
                say = f"Set {field.label} to {field.value}."
                steps.append(gui(say, press("tab", tabs), field.keys()))
                tabs = 0
        return [*steps, gui("Submit the form.", press("tab", tabs + 1), press("enter"))]

    def by_curl(self) -> Steps:
        pairs = (f"{field.name}={field.value}" for field in self.fields if field.answer)
        options = " ".join(f"-F {shlex.quote(pair)}" for pair in pairs)
        return [
            bash("Read the page and its form.", f"curl -sS {self.url} | {_TO_TEXT}"),
            bash("Submit the form.", f"curl -sSL {self.url} {options} | grep Saved"),
        ]
