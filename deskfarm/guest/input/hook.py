"""Patches pyautogui whenever a Python in the desktop imports it.

A `.pth` file loads this module.
"""

import sys
from types import ModuleType

TYPE_CHECKING = False  # Every Python in the desktop loads this module, and `typing` is slow.
if TYPE_CHECKING:
    from collections.abc import Callable


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "pyautogui":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name)
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_patch(module: ModuleType) -> None:
            from . import grid, keyboard, pauses, pointer, presses

            _load_without_opencv(load, module)
            # The corner that aborts a script is for a person at the machine.
            vars(module)["FAILSAFE"] = False
            keyboard.patch(module)
            presses.patch(module, lambda key: keyboard.can_press(module, key))
            grid.patch(module)
            pointer.patch(module)
            _patch_screenshots()
            pauses.patch(module)

        spec.loader.exec_module = load_and_patch  # type: ignore[method-assign]
        return spec


def _load_without_opencv(load: "Callable[[ModuleType], None]", module: ModuleType) -> None:
    """pyscreeze imports OpenCV wherever it finds it, which would slow every script down."""
    is_hidden = sys.modules.setdefault("cv2", None) is None  # type: ignore[arg-type]
    try:
        load(module)
    finally:
        if is_hidden:
            del sys.modules["cv2"]


def _patch_screenshots() -> None:
    """pyscreeze wants GNOME's screenshot program, though Pillow can ask the X server itself."""

    def screenshot(imageFilename: str | None = None, region: list[int] | None = None) -> object:
        from PIL import ImageGrab

        left, top, width, height = region or (0, 0, 0, 0)
        box = (left, top, left + width, top + height) if region else None
        image = ImageGrab.grab(box, xdisplay="")
        if imageFilename:
            image.save(imageFilename)
        return image

    for name in ("pyautogui", "pyscreeze"):
        vars(sys.modules[name])["screenshot"] = screenshot


def install() -> None:
    sys.meta_path.insert(0, _Finder())  # type: ignore[arg-type]
