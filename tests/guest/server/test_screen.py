import pytest

from tests.support.desktops import bash, gui, output_of, pixels, running

WHOLE_SCREEN = """python3 -c '
import mss, mss.tools
with mss.MSS(with_cursor=True) as camera:
    shot = camera.grab(camera.monitors[0])
mss.tools.to_png(shot.rgb, shot.size, output="/tmp/whole.png")
'"""


@pytest.fixture(scope="module")
def desktop():
    """Its height is no multiple of the rows that the encoder takes at once."""
    with running(width=800, height=610) as started:
        yield started


def test_a_screenshot_is_the_whole_screen_even_with_the_pointer_between_two_bands(desktop):
    ours = desktop.run(gui("pyautogui.moveTo(400, 234)")).screenshot
    output_of(desktop, WHOLE_SCREEN)
    assert pixels(ours).tobytes() == pixels(desktop.download("/tmp/whole.png")).tobytes()


def test_a_pointer_whose_shape_came_from_a_program_that_has_ended_is_captured(desktop):
    script = (
        "import Xlib.display\n"
        "# Earlier connections, so that no later program takes the place of this one.\n"
        "*spare, display = [Xlib.display.Display() for _ in range(8)]\n"
        "font = display.open_font('cursor')\n"
        "shape = font.create_glyph_cursor(font, 150, 151, (0, 0, 0), (65535,) * 3)\n"
        "window = display.screen().root\n"
        "while child := window.query_pointer().child: window = child\n"
        "window.change_attributes(cursor=shape)\n"
        "display.sync()\n"
    )
    before = desktop.observe()
    desktop.upload("shape.py", script.encode())
    assert desktop.run(bash("python3 shape.py")).screenshot != before
