"""The docs agree with the code. `mkdocs build --strict` checks the links within the manual."""

import re
from pathlib import Path

import pytest

from deskfarm.cli.parser import build_parser
from scripts import reference
from scripts.reference import commands, keys, settings
from tests.compatibility import shown

ROOT = Path(__file__).parents[1]
TOP_PAGES = sorted(ROOT.glob("*.md"))
WRITTEN_PAGES = sorted(set(ROOT.glob("docs/**/*.md")) - set(reference.FOLDER.iterdir()))
MOST_WORDS = 30_000


def name_of(page):
    return str(page.relative_to(ROOT))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", TOP_PAGES, ids=name_of)
def test_every_link_outside_the_manual_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_navigation_lists_every_page():
    listed = re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text())
    assert {ROOT / "docs" / name for name in listed} == set(ROOT.glob("docs/**/*.md"))


def test_the_manual_stays_short_enough_to_read():
    words = {name_of(page): len(page.read_text().split()) for page in WRITTEN_PAGES}
    assert sum(words.values()) <= MOST_WORDS, words


@pytest.mark.parametrize("page", [ROOT / "README.md", *WRITTEN_PAGES], ids=name_of)
def test_the_commands_keys_and_names_on_a_page_are_in_the_reference(page):
    mentions = set(shown.mentions(page.read_text()))
    assert {mention: found for mention in mentions if (found := shown.problem(mention))} == {}


def test_the_reference_is_what_the_code_gives():
    written = {path.name: path.read_text() for path in reference.FOLDER.iterdir()}
    generated = reference.pages()
    stale = [name for name in written | generated if written.get(name) != generated.get(name)]
    assert not stale, "run `python -m scripts.reference`"


def test_the_reference_holds_nothing_of_this_machine():
    for text in reference.pages().values():
        assert not re.search(rf"{re.escape(str(ROOT))}\b|/tmp/tmp|site-packages| at 0x", text)


def descriptions():
    for parser in commands.commands(build_parser()):
        yield parser.prog, parser.description
        yield from ((f"{parser.prog} {a.dest}", a.help) for a in commands.arguments(parser))
    for found in [*keys.by_command().values(), settings.variables()]:
        yield from ((key.name, key.description) for top in found for key in top.walk())
    for folder, configs in keys.configs().items():
        yield from ((f"{folder}/{name}", text) for name, text in configs.items())
    yield from settings.sizes().items()


def test_every_command_flag_key_and_setting_has_a_description():
    assert [name for name, text in descriptions() if not (text or "").strip().endswith(".")] == []
