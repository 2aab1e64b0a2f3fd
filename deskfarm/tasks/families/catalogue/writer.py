"""Formatting and editing a one-page document that is open in Writer."""

from collections.abc import Mapping
from dataclasses import dataclass

from deskfarm.tasks.families.calls import Call, prose
from deskfarm.tasks.families.dice import PLACES, PRODUCTS, PROJECTS, TOPICS, WEEKDAYS, Dice, listed
from deskfarm.tasks.families.family import Draft, Family
from deskfarm.tasks.families.solution_steps import (
    Steps,
    gui,
    hotkey,
    press,
    python,
    save_in_office,
    write,
)

_SENTENCES = (
    "{who} will bring it to {place} on {day}.",
    "We expect it to take {number} days.",
    "{who} has asked for {number} more copies.",
    "The {place} office saw it last {day}.",
    "It covers the {thing} order for {place}.",
    "Send any questions to {who} before {day}.",
)
_LOOKS = {
    "bold": ("b", "for run in paragraph.runs: run.bold = True"),
    "italic": ("i", "for run in paragraph.runs: run.italic = True"),
    "underlined": ("u", "for run in paragraph.runs: run.underline = True"),
    "centred": ("e", "paragraph.alignment = 1"),
    "right-aligned": ("r", "paragraph.alignment = 2"),
}
"""For each format, its key after Ctrl, and its code."""


@dataclass(frozen=True)
class Report:
    path: str
    project: str
    topics: list[str]
    paragraphs: list[str]
    """A title, and then a heading and a body for each topic."""

    def body(self, topic: str) -> int:
        return 2 * self.topics.index(topic) + 2

    def script(self, say: str, *code: str) -> Steps:
        opening = f"from docx import Document\ndocument = Document({self.path!r})"
        look = "for n, paragraph in enumerate(document.paragraphs):\n    print(n, paragraph.text)"
        saving = f"document.save({self.path!r})"
        return [python("Read the document.", opening, look), python(say, opening, *code, saving)]


def headings(dice: Dice) -> Draft:
    report, level = _report(dice), dice.randint(1, 3)
    places, style = range(1, len(report.paragraphs), 2), f"Heading {level}"
    instruction = dice.pick(
        f"In {{}}, give the style {style} to the one-word line above each section.",
        f"The section names in {{}} are plain text. Apply {style} to them, but not to the title.",
    )
    names = [report.paragraphs[n] for n in places]
    plain = [text for text in report.paragraphs if text not in names]
    guards = _same_text(report) | {"rest_unstyled": prose.looks(report.path, "normal", plain)}
    code = f"for paragraph in document.paragraphs[1::2]:\n    paragraph.style = {style!r}"
    keys = [
        gui(f"Style {report.paragraphs[n]}.", *_to(n), hotkey("ctrl", str(level))) for n in places
    ]
    goals = {"headings_styled": prose.looks(report.path, style.lower(), names)}
    return _draft(
        dice, report, instruction, goals, guards, report.script("Style the names.", code), keys
    )


def emphasise(dice: Dice) -> Draft:
    report = _report(dice)
    targets = [
        ("the title", 0),
        *((f"the paragraph under {t}", report.body(t)) for t in report.topics),
    ]
    chosen = dict(zip(dice.some(list(_LOOKS), 1, 3), dice.shuffled(targets), strict=False))
    what = listed([f"{name} {look}" for look, (name, _) in chosen.items()])
    instruction = dice.pick(f"In {{}}, make {what}.", f"A few touches for {{}}: make {what}.")
    styled = {look: [report.paragraphs[n]] for look, (_, n) in chosen.items()}
    goals = {
        f"{look.replace('-', '_')}_applied": prose.looks(report.path, look, texts)
        for look, texts in styled.items()
    }
    guards = _same_text(report) | {"rest_unstyled": prose.looks_only(report.path, styled)}
    code, keys = [], []
    for look, (name, n) in chosen.items():
        key, statement = _LOOKS[look]
        code.append(f"paragraph = document.paragraphs[{n}]\n{statement}")
        keys += [gui(f"Select {name}.", *_select(n)), gui(f"Make it {look}.", hotkey("ctrl", key))]
    return _draft(
        dice, report, instruction, goals, guards, report.script("Format them.", *code), keys
    )


def add_line(dice: Dice) -> Draft:
    report = _report(dice)
    topic, line = dice.choice(report.topics), _sentence(dice, dice.choice(_SENTENCES))
    n = report.body(topic)
    instruction = dice.pick(
        f'In {{}}, start the {topic} section, below its name, with a new paragraph: "{line}"',
        f'Insert "{line}" into {{}}, as a paragraph of its own, right after the line {topic}.',
    )
    after = [*report.paragraphs[:n], line, *report.paragraphs[n:]]
    cli = report.script("Insert it.", f"document.paragraphs[{n}].insert_paragraph_before({line!r})")
    keys = [gui(f"Go below {topic}.", *_to(n)), gui("Type the paragraph.", write(f"{line}\n"))]
    return _edit(dice, report, instruction, after, cli, keys)


def drop_section(dice: Dice) -> Draft:
    report = _report(dice)
    topic = dice.choice(report.topics[:-1])
    n = report.body(topic) - 1
    instruction = dice.pick(
        f"Delete the {topic} section from {{}}: its name, and the paragraph below.",
        f"{{}} no longer needs the line {topic}, nor the paragraph that follows it. Remove both.",
    )
    code = f"""
        for paragraph in document.paragraphs[{n}:{n + 2}]:
            document.element.body.remove(paragraph._p)
        """
    select = gui(
        "Select the section.",
        *_select(n),
        hotkey("ctrl", "shift", "down"),
        hotkey("shift", "right"),
    )
    after = report.paragraphs[:n] + report.paragraphs[n + 2 :]
    keys = [select, gui("Delete it.", press("delete"))]
    return _edit(
        dice, report, instruction, after, report.script("Delete the two paragraphs.", code), keys
    )


def rename(dice: Dice) -> Draft:
    report = _report(dice)
    old = report.project
    new = dice.choice([p for p in PROJECTS if p.title() != report.project]).title()
    instruction = dice.pick(
        f"Project {old} is now called {new}. Change the name everywhere in {{}}.",
        f'In {{}}, replace every "{old}" with "{new}".',
    )
    code = f"""
        for paragraph in document.paragraphs:
            for run in paragraph.runs:
                run.text = run.text.replace({old!r}, {new!r})
        """
    keys = [
        gui("Open Find and Replace.", hotkey("ctrl", "h")),
        gui("Type the old name.", write(old)),
        gui("Move to the replacement.", hotkey("alt", "p")),
        gui("Type the new name.", write(new)),
        gui("Replace them all.", hotkey("alt", "l")),
        gui("Close the dialog.", press("escape")),
    ]
    after = [text.replace(old, new) for text in report.paragraphs]
    return _edit(dice, report, instruction, after, report.script("Replace the name.", code), keys)


def _report(dice: Dice) -> Report:
    project, topics = dice.choice(PROJECTS).title(), [t.title() for t in dice.some(TOPICS, 4, 6)]
    paragraphs = [f"Project {project}: where we stand"]
    for n, topic in enumerate(topics):
        owner = project if n % 2 else "current"
        state = dice.pick("is nearly ready", "needs more work", "was agreed", "is late")
        more = (_sentence(dice, form) for form in dice.some(_SENTENCES, 1, 3))
        paragraphs += [topic, " ".join([f"The {owner} {topic.lower()} {state}.", *more])]
    path = dice.document(dice.pick("report", "update", "briefing"), "docx")
    return Report(path, project, topics, paragraphs)


def _sentence(dice: Dice, form: str) -> str:
    thing, number = dice.choice(PRODUCTS).lower(), dice.randint(2, 40)
    place, day = dice.choice(PLACES), dice.choice(WEEKDAYS)
    return form.format(who=dice.person(), place=place, day=day, number=number, thing=thing)


def _to(paragraph: int) -> list[str]:
    return [hotkey("ctrl", "home"), *[hotkey("ctrl", "down")] * paragraph]


def _select(paragraph: int) -> list[str]:
    return [*_to(paragraph), hotkey("ctrl", "shift", "down")]


def _same_text(report: Report) -> dict[str, Call]:
    return {"text_unchanged": prose.read({report.path: report.paragraphs})}


def _edit(
    dice: Dice, report: Report, instruction: str, after: list[str], cli: Steps, keys: Steps
) -> Draft:
    kept = prose.keeps(report.path, [text for text in report.paragraphs if text in after])
    goals = {"text_right": prose.read({report.path: after})}
    return _draft(dice, report, instruction, goals, {"other_paragraphs_kept": kept}, cli, keys)


def _draft(
    dice: Dice,
    report: Report,
    instruction: str,
    goals: Mapping[str, Call],
    guards: Mapping[str, Call],
    cli: Steps,
    keys: Steps,
) -> Draft:
    return Draft(
        instruction=f"{instruction.format(f'~/{report.path}')} {dice.and_save()}",
        files=dice.bystanders(),
        start=[prose.write(report.path, report.paragraphs)],
        opens=[report.path],
        goals=goals,
        guards=guards,
        solutions={"cli": cli, "gui": keys + save_in_office()},
    )


FAMILY = Family(
    name="writer",
    split="test",
    suits="either",
    application="libreoffice_writer",
    kinds=[headings, emphasise, add_line, drop_section, rename],
)
