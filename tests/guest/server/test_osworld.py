"""OSWorld's guest API, as its controller and graders use it."""

import json
from xml.etree import ElementTree

import pytest

from tests.support.desktops import eventually, gui, output_of, pixels


@pytest.fixture
def desktop(shared_desktop):
    return shared_desktop


def ask(desktop, route, **payload):
    reply = desktop.call(route, payload)
    assert reply.status == 200, reply.body
    return json.loads(reply.body) if reply.body[:1] in b"{[" else reply.body


def active_title(desktop):
    return desktop.execute("xdotool getactivewindow getwindowname").output.strip()


def test_commands_answer_200_on_any_exit_code(desktop):
    reply = ask(desktop, "/setup/execute", command="echo a; echo b >&2; exit 2", shell=True)
    expected = {"status": "success", "output": "a\n", "error": "b\n", "returncode": 2}
    assert expected.items() <= reply.items()
    assert ask(desktop, "/run_python", code="print(6 * 7)")["output"] == "42\n"
    reply = ask(desktop, "/run_bash_script", script="pwd >&2; false", working_dir="~/Music")
    assert (reply["status"], reply["output"]) == ("error", "/home/user/Music\n")


def test_a_tasks_keys_wait_for_the_application_that_is_still_busy(desktop):
    busy = "import time\nwhile time.process_time() < 0.3: pass\nopen('caught-up', 'w')"
    script = (
        f"import os, subprocess, pyautogui; subprocess.Popen(['python3', '-c', {busy!r}]);"
        "pyautogui.press('shift'); print(os.path.exists('caught-up'))"
    )
    assert ask(desktop, "/execute", command=["python", "-c", script])["output"] == "True\n"


def test_the_desktop_describes_itself(desktop):
    assert ask(desktop, "/screen_size") == {"width": 1920, "height": 1080}
    assert ask(desktop, "/desktop_path") == {"desktop_path": "/home/user/Desktop"}
    output_of(desktop, "mkdir tree; touch tree/leaf; ln -s . tree/loop")
    assert ask(desktop, "/list_directory", path="~/tree")["directory_tree"]["children"] == [
        {"type": "file", "name": "leaf"},
        {"type": "directory", "name": "loop", "children": []},
    ]


@pytest.mark.parametrize(
    ("route", "payload", "status", "reason"),
    [
        ("/no/such", {}, 404, "/no/such"),
        ("/execute", {}, 400, "command"),
        ("/execute", {"command": "echo 'open"}, 400, "quotation"),
        ("/setup/launch", {"command": ["code"]}, 500, "no program code"),
        ("/setup/open_file", {"path": "absent.xlsx"}, 404, "absent.xlsx"),
        ("/window_size", {"app_class_name": "vlc"}, 404, "vlc"),
        ("/list_directory", {"path": "absent"}, 400, "absent"),
    ],
)
def test_a_bad_request_is_refused_with_its_reason(desktop, route, payload, status, reason):
    reply = desktop.call(route, payload)
    assert reply.status == status and reason in json.loads(reply.body)["error"]


def test_the_wallpaper_is_shown_and_given_back(desktop):
    output_of(
        desktop,
        """python3 -c "import PIL.Image as i; i.new('RGB', (9, 9), 'red').save('a b.png')" """,
    )
    ask(desktop, "/setup/change_wallpaper", path="a b.png")
    assert ask(desktop, "/wallpaper") == desktop.download("a b.png")
    eventually(lambda: pixels(desktop.observe()).getpixel((1900, 20)) == (255, 0, 0))


def test_windows_are_opened_raised_measured_and_closed(desktop):
    desktop.upload("Été.txt", b"text")
    ask(desktop, "/setup/open_file", path="Été.txt")
    ask(desktop, "/setup/launch", command="pcmanfm Music")
    assert ask(desktop, "/setup/activate_window", window_name="Music", strict=True)["found"]
    assert active_title(desktop) == "Music"
    assert not ask(desktop, "/setup/close_window", window_name="été", strict=True)["found"]
    ask(desktop, "/setup/activate_window", window_name="mousepad.mousepad", by_class=True)
    assert "Été.txt" in active_title(desktop)
    assert ask(desktop, "/window_size", app_class_name="MOUSEPAD")["width"] > 100
    ask(desktop, "/setup/close_window", window_name="été")
    eventually(lambda: "Été" not in desktop.execute("wmctrl -l").output)


def test_opening_waits_for_its_own_window_among_those_of_like_names(desktop):
    desktop.upload("plan/plan.txt", b"text")
    ask(desktop, "/setup/open_file", path="plan")
    ask(desktop, "/setup/open_file", path="plan/plan.txt")
    assert "plan.txt" in active_title(desktop)


def test_the_active_terminal_can_be_read(desktop):
    assert ask(desktop, "/terminal")["output"] is None
    desktop.run(gui("pyautogui.hotkey('ctrl', 'alt', 't')"))
    eventually(lambda: "$" in (ask(desktop, "/terminal")["output"] or ""))
    desktop.run(gui("pyautogui.write('echo $((6 * 7))\\n')"))
    assert "\n42\n" in ask(desktop, "/terminal")["output"]


def test_the_tree_has_the_browsers_address_under_the_name_graders_use(desktop):
    ask(desktop, "/setup/launch", command=["google-chrome", "file:///etc/hosts"])
    assert ask(desktop, "/setup/activate_window", window_name="Google Chrome", timeout=90)["found"]
    address = "application[@name='Google Chrome']//entry[@name='Address and search bar']"
    tree = ElementTree.fromstring(ask(desktop, "/accessibility")["AT"])
    assert tree.find(address).text == "/etc/hosts"
    assert desktop.execute("pkill chrome").exit_code == 0


def test_the_editor_answers_to_the_title_that_gedit_would_have(desktop):
    desktop.upload("Desktop/to do.txt", b"text")
    ask(desktop, "/setup/open_file", path="Desktop/to do.txt")
    title = "to do.txt (~/Desktop) - gedit"
    assert ask(desktop, "/setup/close_window", window_name=title, strict=True)["found"]


@pytest.mark.slow
def test_thunderbird_is_in_the_tree_and_closes_by_the_class_that_tasks_use(start_desktop):
    """Some of its settings reach their files only as it ends."""
    desktop = start_desktop(image="osworld")
    window = {"window_name": "Mail.thunderbird", "strict": True, "by_class": True}
    ask(desktop, "/setup/launch", command=["thunderbird"])
    assert ask(desktop, "/setup/activate_window", **window, timeout=90)["found"]
    tree = ElementTree.fromstring(ask(desktop, "/accessibility")["AT"])
    assert tree.find("application[@name='Thunderbird']/frame") is not None
    assert ask(desktop, "/setup/close_window", **window)["found"]


@pytest.mark.slow
def test_the_tree_has_a_sheets_visible_cells_and_no_more(start_desktop):
    desktop = start_desktop(width=1024, height=600)
    make = "import openpyxl as o; b = o.Workbook(); b.active['C5'] = 'here'; b.save('a.xlsx')"
    desktop.execute(["python3", "-c", make])
    ask(desktop, "/setup/open_file", path="a.xlsx")
    tree = ElementTree.fromstring(ask(desktop, "/accessibility")["AT"])
    cells = {cell.get("name"): cell for cell in tree.findall(".//document-spreadsheet//table-cell")}
    assert cells["C5"].text == "here"
    assert "{https://accessibility.ubuntu.example.org/ns/component}size" in cells["C5"].attrib
    assert {"A1", "J12"} <= cells.keys() and len(cells) < 500
