import pytest
from PIL import ImageChops

from deskfarm import agents
from deskfarm.agents import Observation
from deskfarm.agents.installed import BUILT_IN
from deskfarm.agents.screens import safe_size
from deskfarm.core.spec import AgentSpec
from tests.support.desktops import eventually, output_of, pixels, running
from tests.support.formats import click, qwen, ui_tars
from tests.support.model import ScriptedModel
from tests.support.policies import policy_for

pytestmark = pytest.mark.desktop

MAGENTA = (255, 0, 255)
TARGET = """
cat > target.py <<'EOF'
from Xlib import X, display
server = display.Display()
window = server.screen().root.create_window(
    {left}, {top}, 40, 40, 0, X.CopyFromParent, background_pixel=0xFF00FF,
    override_redirect=True, event_mask=X.ButtonPressMask | X.ButtonReleaseMask,
)
window.map()
while event := server.next_event():
    if event.type == X.ButtonRelease:
        with open("hits", "a") as file:
            file.write(f"{{event.detail}} {{event.root_x}} {{event.root_y}}\\n")
EOF
setsid python3 target.py >/dev/null 2>&1 &
"""
# As each model was trained to point. The others use pixels of the picture that they are sent.
GRIDS = {"deskfarm": 999, "qwen3-vl": 999, "qwen3.5": 999, "ui-tars": 1000}
IN_PATCHES = ("qwen2.5-vl", "ui-tars-1.5")


class Target:
    """A magenta square near a desktop's far corner, where a wrong scale errs most."""

    def __init__(self, desktop):
        self.desktop = desktop
        self.middle = x, y = desktop.size[0] - 110, desktop.size[1] - 130
        output_of(desktop, TARGET.format(left=x - 20, top=y - 20))
        eventually(lambda: pixels(desktop.observe()).getpixel(self.middle) == MAGENTA)
        self._screenshot = desktop.observe()

    def hits(self, script, blobs, count=1, **fields):
        """The button and the pixel of each release that one reply leads to."""
        self.desktop.upload("/home/user/hits", b"")
        with ScriptedModel(script) as model, policy_for(model.spec(), blobs) as policy:
            agent = agents.create(AgentSpec(**fields), "Hit it.", policy, blobs, self.desktop.size)
            for action in agent.act(Observation(self._screenshot)).actions:
                assert self.desktop.run(action, screenshot=False).completed.exit_code == 0
        eventually(lambda: self.desktop.download("/home/user/hits").count(b"\n") >= count)
        lines = self.desktop.download("/home/user/hits").splitlines()
        return [tuple(map(int, line.split())) for line in lines]


@pytest.fixture(scope="module", params=[(1920, 1080), (1280, 800)], ids=str)
def target(request):
    with running(width=request.param[0], height=request.param[1]) as desktop:
        yield Target(desktop)


def square_in(picture):
    red, green, blue = picture.split()
    mask = ImageChops.subtract(ImageChops.darker(red, blue), green).point(lambda v: v > 128)
    left, top, right, bottom = mask.getbbox()
    return (left + right) / 2, (top + bottom) / 2


@pytest.mark.parametrize("image_size", [None, 500])
@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_click_lands_on_the_pixel_that_the_model_aimed_at(target, blobs, kind, image_size):
    screen, aimed = target.desktop.size, {}

    def aim(request):
        """Like a real model, it knows only the picture that it was sent."""
        picture = pixels(request.images[-1])
        frame = (GRIDS[kind],) * 2 if kind in GRIDS else picture.size
        axes = zip(square_in(picture), frame, picture.size, strict=True)
        at = [round(value * end / side) for value, end, side in axes]
        aimed.update(at=at, frame=frame, size=picture.size, prompt=request.text)
        return click(kind, *at)

    [(button, *landed)] = target.hits(aim, blobs, kind=kind, image_size=image_size)

    axes = zip(aimed["at"], screen, aimed["frame"], strict=True)
    assert (button, landed) == (1, [round(value * side / end) for value, side, end in axes])
    assert landed == pytest.approx(target.middle, abs=5 if image_size else 2)
    whole = screen if kind in GRIDS else safe_size(screen, 28 if kind in IN_PATCHES else None)
    assert aimed["size"][0] == pytest.approx(image_size or whole[0], abs=14 * (kind in IN_PATCHES))
    assert kind not in IN_PATCHES or [side % 28 for side in aimed["size"]] == [0, 0]
    assert kind in GRIDS or "{}x{}".format(*aimed["size"]) in aimed["prompt"]


def test_other_buttons_the_wheel_and_a_drag_reach_the_window_too(target, blobs):
    (x, y), (width, height) = target.middle, target.desktop.size
    reply = ui_tars(f"scroll(point='{1000 * x / width} {1000 * y / height}', direction='up')")
    assert target.hits([reply], blobs, 5, kind="ui-tars") == [(4, x, y)] * 5

    reply = qwen(action="right_click") + qwen(action="scroll", pixels=-1)
    reply += qwen(action="hscroll", pixels=1) + qwen(action="left_click_drag", coordinate=[0, 999])
    assert target.hits([reply], blobs, 4, kind="qwen3-vl") == [
        *((button, x, y) for button in (3, 5, 7)),
        (1, 0, height - 1),
    ]
