"""The screen as a model knows it: pictures of one size, and points in their pixels."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import PIL.Image

from deskfarm.agents import actions
from deskfarm.agents.screens import Size, resize
from deskfarm.core import limits
from deskfarm.core.actions import Action
from deskfarm.core.calls import Image
from deskfarm.core.errors import Unparseable
from deskfarm.guest.input.keys import MODIFIERS
from deskfarm.store.blobs import Blobs

Point = tuple[int, int]
Region = tuple[int, int, int, int]
"""Its left, top, right and bottom."""

_DRAG_SECONDS = 0.5
"""Applications take a pointer that jumps for a click, and not for a drag."""
_BLANK: Size = (32, 32)


@dataclass(frozen=True)
class Display:
    size: Size
    blobs: Blobs

    def screenshot(self, png: bytes | None) -> Image:
        assert png is not None, "a computer tool is offered only to an agent that sees the screen"
        return self._kept(resize(png, self.size))

    def zoomed(self, png: bytes | None, region: Region) -> Image:
        """The region is cut from the full screen, so it shows what a screenshot is too small to."""
        assert png is not None
        left, top, right, bottom = region
        factor = min(self.size[0] / (right - left), self.size[1] / (bottom - top))
        size = max(1, round((right - left) * factor)), max(1, round((bottom - top) * factor))
        with PIL.Image.open(io.BytesIO(png)) as screen:
            (width, height), (across, down) = screen.size, self.size
            x0, x1 = left * width / across, right * width / across
            box = x0, top * height / down, x1, bottom * height / down
            return self._stored(screen.resize(size, PIL.Image.Resampling.LANCZOS, box))

    def blank(self) -> Image:
        return self._stored(PIL.Image.new("RGB", _BLANK, "grey"))

    def check_region(self, region: Region) -> None:
        left, top, right, bottom = region
        self.at((left, top))
        self.at((right, bottom))
        if left >= right or top >= bottom:
            raise Unparseable("a region is its left, top, right and bottom, and is not empty")

    def at(self, point: Point | None) -> str:
        """pyautogui's `x` and `y`. With no point it uses the pointer's own."""
        if point is None:
            return ""
        (x, y), (width, height) = point, self.size
        if not (0 <= x <= width and 0 <= y <= height):
            raise Unparseable(f"({x}, {y}) is outside the screenshot, which is {width}x{height}")
        return f"{x}, {y}"

    def gesture(self, *calls: str, holding: Sequence[str] = ()) -> Action:
        """Some calls of pyautogui's, with keys held down around them."""
        lines = [f"pyautogui.{call}" for call in calls]
        if holding:
            lines = [f"with pyautogui.hold({list(holding)!r}):", *(f"    {it}" for it in lines)]
        return self.script(lines)

    def press(self, keys: Sequence[str], times: int = 1) -> Action:
        """A key that is named twice must come up in between, which it would not in a chord."""
        if len(set(keys)) == len(keys):
            return self.gesture(*[f"hotkey({', '.join(map(repr, keys))})"] * times)
        *first, last = keys
        held = [key for key in dict.fromkeys(first) if key in MODIFIERS and key != last]
        presses = [f"press({key!r})" for key in keys if key not in held]
        return self.gesture(*presses * times, holding=held)

    def drag(self, path: Sequence[Point], holding: Sequence[str]) -> Action:
        start, *rest = map(self.at, path)
        moves = [f"moveTo({at}, duration={_DRAG_SECONDS / len(rest):.2g})" for at in rest]
        return self.gesture(f"moveTo({start})", "mouseDown()", *moves, "mouseUp()", holding=holding)

    def script(self, lines: Iterable[str]) -> Action:
        return actions.gui("\n".join(lines), timeout=limits.ACTION_SECONDS, grid=self.size)

    def _stored(self, picture: PIL.Image.Image) -> Image:
        picture.save(png := io.BytesIO(), "PNG", compress_level=1)
        return self._kept(png.getvalue())

    def _kept(self, png: bytes) -> Image:
        """Claude's reasoning is signed over the bytes of its prompt, so those must never change."""
        from deskfarm.store.frames import as_stored  # No client should wait for numpy.

        return Image(image=self.blobs.put_image(as_stored(png)))
