"""`preferences.py PROGRAM COLOUR FILE`: a window that saves a program's theme in FILE.

It runs in the desktop. A click opens its dialog, and Enter saves what was typed there. It draws
with Xlib, because a toolkit would take longer to start than the rest of an episode.
"""

import sys
from pathlib import Path

from Xlib import XK, X, Xatom
from Xlib.display import Display

program, colour, file = sys.argv[1], sys.argv[2], Path(sys.argv[3])
display = Display()
screen = display.screen()
events = X.ExposureMask | X.ButtonPressMask | X.KeyPressMask
window = screen.root.create_window(0, 0, 640, 480, 0, screen.root_depth, event_mask=events)
window.set_wm_name(program)
window.set_wm_class(program, "Preferences")
full_screen = display.intern_atom("_NET_WM_STATE_FULLSCREEN")
window.change_property(display.intern_atom("_NET_WM_STATE"), Xatom.ATOM, 32, [full_screen])
window.map()
pen = window.create_gc()


def draw(text: str, background: str) -> None:
    pen.change(foreground=screen.default_colormap.alloc_named_color(background).pixel)
    window.fill_rectangle(pen, 0, 0, screen.width_in_pixels, screen.height_in_pixels)
    pen.change(foreground=screen.black_pixel)
    window.draw_text(pen, 220, 240, text.encode())


page, typed = f"{program}: click to change the theme", None
while True:
    event = display.next_event()
    key = display.keycode_to_keysym(event.detail, 0) if event.type == X.KeyPress else None
    if event.type == X.ButtonPress and typed is None:
        page, typed, colour = "New theme: ", "", "white"
    elif typed is not None and key == XK.XK_Return:
        file.unlink(missing_ok=True)  # It may be read-only.
        file.write_text(typed + "\n")
        page, typed, colour = "Saved", None, "light grey"
    elif typed is not None and key:
        typed += XK.keysym_to_string(key) or ""
    draw(page + (typed or ""), colour)
