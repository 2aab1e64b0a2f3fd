"""The images have what tasks assume, and their applications start with nothing in the way."""

import json

import pytest

from deskfarm import images
from deskfarm.core.settings import Settings
from tests.support.desktops import eventually, gui, output_of, running

pytestmark = pytest.mark.desktop

LAUNCHERS = {
    25: "user",
    70: "user@desktop: ~",
    114: "Untitled 1 - Mousepad",
    158: "New Tab - Chromium",
    202: "Untitled 1 - LibreOffice Calc",
    246: "Untitled 2 - LibreOffice Writer",
}


def titles(desktop):
    rows = [line.split(None, 3) for line in desktop.execute("wmctrl -l").output.splitlines()]
    return [row[3] for row in rows if row[1] != "-1" and len(row) == 4]


@pytest.fixture(scope="module")
def osworld():
    with running(image="osworld") as desktop:
        yield desktop


def test_every_application_starts_from_the_panel_with_no_dialog(desktop):
    for x, title in LAUNCHERS.items():
        desktop.run(gui(f"pyautogui.click({x}, 1060)"))
        eventually(lambda title=title: title in titles(desktop))
    desktop.observe()
    assert titles(desktop) == list(LAUNCHERS.values())


@pytest.mark.parametrize("image", ["base", "osworld"])
def test_the_panel_finds_every_icon_in_its_cache(image):
    """It takes three times as long to start if it must search, and then rewrites the cache."""
    cache = "home/user/.cache/tint2/icon.cache"
    with running(image=image) as desktop:
        assert desktop.download(f"/{cache}") == images.require(image, Settings()).files()[cache]


def test_base_has_the_libraries_and_programs_that_bundles_assume(shared_desktop):
    libraries = "openpyxl, docx, pptx, odf, pypdf, PIL.Image, pyautogui, requests, uno"
    programs = "pdftotext zip unzip curl socat xclip google-chrome soffice"
    output_of(shared_desktop, f"set -e; python -c 'import {libraries}'; which {programs}")


def test_a_grader_in_osworld_has_the_libraries_of_cua_gyms_tasks(osworld):
    grader = """
import cv2, fitz, fpdf, imagehash, matplotlib.pyplot, numpy.testing, pandas, pikepdf, pymupdf
import reportlab.platypus, scipy.spatial, skimage.metrics, sklearn.cluster
import alembic, asyncpg, bs4, django.test, ezodf, fastapi, flask_sqlalchemy, httpx, jwt, mutagen
import piexif, psycopg2, pydantic_settings, pygame, PyPDF2, pytest, redis, uvicorn, xlwt
"""
    done = osworld.run_sealed("grader.py", {"grader.py": grader.encode()}, timeout=120)
    assert done.exit_code == 0, done.stderr
    output_of(osworld, "set -e; qpdf --version; ffmpeg -version; gs -v; node -v; code -v")


def test_pyautogui_starts_without_opencv_and_leaves_it_to_be_imported(osworld):
    script = "import pyautogui, sys; print('numpy' in sys.modules); import cv2"
    assert output_of(osworld, f'python3 -c "{script}"') == "False\n"


def test_gnome_settings_can_be_changed(osworld):
    for key, value in {
        "org.gnome.desktop.screensaver lock-enabled": "false",
        "org.gnome.settings-daemon.plugins.power idle-dim": "false",
        "org.gnome.shell favorite-apps": "['vim.desktop']",
    }.items():
        assert (
            output_of(osworld, f'gsettings set {key} "{value}"; gsettings get {key}').strip()
            == value
        )


def test_the_volume_and_the_video_player_are_not_yet_what_tasks_ask_for(osworld):
    assert "50%" in output_of(osworld, "pactl get-sink-volume 0")
    assert "100%" in output_of(osworld, "pactl set-sink-volume 0 100%; pactl get-sink-volume 0")
    assert "vlc" not in output_of(osworld, "xdg-mime query default video/mp4")


def test_vlc_starts_with_no_dialog_and_answers_over_http(osworld):
    osworld.call("/setup/launch", {"command": "vlc --no-audio"})
    eventually(lambda: titles(osworld) == ["VLC media player"])
    status = "curl -sf -u :password localhost:8080/requests/status.json"
    assert json.loads(eventually(lambda: osworld.execute(status).output))["state"] == "stopped"


@pytest.mark.slow
def test_in_osworld_a_sheet_is_saved_with_no_question_about_its_format(start_desktop):
    desktop = start_desktop(image="osworld")
    desktop.execute(["python3", "-c", "import openpyxl; openpyxl.Workbook().save('sheet.xlsx')"])
    before = desktop.download("sheet.xlsx")
    desktop.call("/setup/open_file", {"path": "sheet.xlsx"})
    desktop.run(gui("pyautogui.hotkey('ctrl', 's')"))
    assert desktop.download("sheet.xlsx") != before


def test_a_new_tab_takes_an_address_at_once(desktop):
    """Debian's own new tab is a site, and offline its stand-in takes the focus from the bar."""
    output_of(desktop, "echo '<title>Arrived</title>' > /tmp/page.html")
    desktop.call("/setup/launch", {"command": "google-chrome file:///tmp"})
    desktop.call("/setup/activate_window", {"window_name": "Index of", "timeout": 120})
    desktop.run(gui("pyautogui.hotkey('ctrl', 't')"))
    desktop.run(gui("pyautogui.write('file:///tmp/page.html\\n')"))
    eventually(lambda: "Arrived" in output_of(desktop, "wmctrl -l"), seconds=30)
