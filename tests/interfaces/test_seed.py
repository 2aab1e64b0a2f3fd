"""Every tool of the seed repository, on a real desktop."""

import io
import json

import docx
import openpyxl
import pytest

from deskfarm.core import interfaces
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from deskfarm.workers.episode.kernel.installing import MOUNT
from tests.support.desktops import eventually, pixels, running
from tests.support.kernel import equipped

COMMAND = "python3 -m shadow_interface"
TOOLS = {
    "accessibility": ["tree", "windows", "focused"],
    "browser": ["targets", "active_tab", "new_tab"],
    "gui": ["screenshot", "locate", "click", "press", "active_window"],
    "office": ["structure", "text"],
    "settings": ["read", "write"],
}


def finds_only_the_corner(request):
    return "It is at (999, 500)." if "corner" in request.text else "It is not there."


@pytest.fixture(scope="module")
def desktop():
    with running(width=1000, height=700) as started:
        yield started


@pytest.fixture(scope="module")
def bench(desktop, tmp_path_factory):
    blobs = Blobs(FolderStore(tmp_path_factory.mktemp("store")))
    with equipped(desktop, blobs, interfaces.seed(), finds_only_the_corner) as ready:
        ready.value(f"from shadow_interface.helpers import {', '.join(TOOLS)}\nTrue")
        yield ready


def upload(desktop, path, document):
    document.save(data := io.BytesIO())
    desktop.upload(path, data.getvalue())


def test_the_command_lists_explains_and_names_what_it_lacks(bench):
    listed = json.loads(bench.bash(f"{COMMAND} capabilities --json").output)
    assert list(listed) == [f"{module}.{tool}" for module in TOOLS for tool in TOOLS[module]]
    assert "double click" in bench.bash(f"{COMMAND} doc gui.click").output
    assert "gui.click" in bench.bash(f"{COMMAND} call gui.clack").stderr


def test_the_command_reads_arguments_by_their_types_and_fails_on_a_broken_module(bench, desktop):
    desktop.upload(f"{MOUNT}/helpers/bad.py", b"import no_such_module")
    desktop.upload(f"{MOUNT}/helpers/new.py", b"def f(a: str, b, c=0): return [a, b, c]")
    listing = bench.bash(f"{COMMAND} capabilities")
    called = bench.bash(f"{COMMAND} call new.f 1 -2 'c=[3]'; rm shadow_interface/*/{{bad,new}}.py")
    assert json.loads(called.output) == ["1", -2, [3]]
    assert listing.exit_code == 1
    assert "helpers/bad.py cannot be imported" in listing.stderr
    assert "new.f(" in listing.output


def test_a_screenshot_is_saved_and_the_model_points_in_pixels(bench, desktop):
    path = bench.value("gui.screenshot('~/shot.png')")
    assert pixels(desktop.download(path)).size == (1000, 700)
    assert bench.value("gui.locate('the corner', '~/shot.png')") == [999, 350]
    assert pixels(bench.model.requests[-1].images[0]) == pixels(desktop.download(path))
    assert "It is not there." in bench.cell("gui.locate('a unicorn')").stderr


def test_an_editor_is_found_typed_into_and_clicked(bench):
    assert "mousepad" not in bench.value("accessibility.tree()")
    bench.cell("%%bash\ntouch note.txt; mousepad note.txt > /dev/null 2>&1 &")
    eventually(lambda: "note.txt" in (bench.value("gui.active_window()") or ""))
    [window] = [w for w in bench.value("accessibility.windows()") if "note.txt" in w["title"]]
    assert "mousepad" in window["class"].lower()

    assert "no key is named 'Enterr'" in bench.cell("gui.press('x Enterr')").stderr
    bench.cell("gui.press('shift+h i')")
    eventually(lambda: (bench.value("accessibility.focused()") or {}).get("text") == "Hi")

    lines = bench.value("accessibility.tree('mousepad')").splitlines()
    [menu] = [line for line in lines if "menu 'File'" in line]
    x, y, width, height = json.loads(menu[menu.index("[") :])
    assert not any("Save As" in line for line in lines)
    bench.cell(f"gui.click({x + width / 2}, {y + height / 2})")
    eventually(lambda: "Save As" in bench.value("accessibility.tree('mousepad')"))
    bench.cell("%%bash\npkill -9 mousepad")


def test_a_setting_is_written_and_read(bench):
    key = "'org.gnome.desktop.interface', 'clock-show-seconds'"
    changes = f"[settings.read({key}), settings.write({key}, True), settings.read({key})]"
    assert bench.value(changes) == ["false", "true", "true"]
    assert "No such schema" in bench.cell("settings.read('no.such', 'key')").stderr


def test_office_files_are_read_without_their_applications(bench, desktop):
    letter, book = docx.Document(), openpyxl.Workbook()
    letter.add_paragraph("Dear ").add_run("Zoë").bold = True
    book.active.append(["Pens", 3, "=B1*2"])
    upload(desktop, "a.docx", letter)
    upload(desktop, "a.xlsx", book)
    slides = (
        "import pptx\ndeck = pptx.Presentation()\nfor n in range(1, 11):\n"
        "    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = f'Title {n}'\n"
        "deck.save('a.pptx')\n[office.text(f'~/a.{kind}') for kind in ('docx', 'xlsx', 'pptx')]"
    )
    words, cells, titles = bench.value(slides)
    assert words == "# word/document.xml\nDear Zoë"
    assert cells == "# xl/worksheets/sheet1.xml\nA1: Pens\tB1: 3\tC1:  (=B1*2)"
    assert titles.splitlines()[1::2] == [f"Title {n}" for n in range(1, 11)]
    part = bench.value("office.structure('~/a.docx')")["word/document.xml"]
    assert (part["root"], part["elements"]["r"]) == ("document", 2)


@pytest.mark.slow
def test_the_browser_s_tabs_are_listed_and_opened(bench, desktop):
    def front():
        worked = bench.cell("browser.active_tab()['title']")
        return worked.output.strip()

    assert "--remote-debugging-port=9222" in bench.cell("browser.targets()").stderr
    for name in ("first", "a&b"):
        desktop.upload(f"{name}.html", f"<title>{name}</title>".encode())
    bench.cell("%%bash\ngoogle-chrome --remote-debugging-port=9222 first.html > /dev/null 2>&1 &")
    eventually(lambda: front() == "first")
    tab = bench.value("browser.new_tab('file:///home/user/a&b.html')")
    eventually(lambda: front() == "a&b")
    pages = [t["id"] for t in bench.value("browser.targets()") if t["type"] == "page"]
    assert (len(pages), pages[0]) == (2, tab["id"])
    bench.cell("gui.press('ctrl+1')")
    eventually(lambda: front() == "first")
    bench.cell("%%bash\npkill -9 chrome")
