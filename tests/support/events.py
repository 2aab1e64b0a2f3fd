"""A window over the whole screen that notes the X events which really arrive.

`ctrl+s` is a key, and `down1@25,50` is button 1 going down at 25% across and 50% down.
"""

_RECORDER = """
import os, time
from Xlib import X, XK, display
server = display.Display()
screen = server.screen()
width, height = screen.width_in_pixels, screen.height_in_pixels
window = screen.root.create_window(
    0, 0, width, height, 0, X.CopyFromParent, override_redirect=True,
    event_mask=X.KeyPressMask | X.ButtonPressMask | X.ButtonReleaseMask,
)
window.map()
while window.grab_keyboard(False, X.GrabModeAsync, X.GrabModeAsync, X.CurrentTime):
    time.sleep(0.05)
server.change_keyboard_control(auto_repeat_mode=X.AutoRepeatModeOff)
names = {code: name[3:] for name, code in reversed(vars(XK).items()) if name.startswith("XK_")}
names |= {XK.XK_Page_Down: "Page_Down", XK.XK_Page_Up: "Page_Up"}
masks = {"ctrl+": X.ControlMask, "alt+": X.Mod1Mask, "shift+": X.ShiftMask, "win+": X.Mod4Mask}
seen = []
while True:
    before = time.monotonic()
    server.sync()
    while server.pending_events():
        event = server.next_event()
        if event.type not in (X.KeyPress, X.ButtonPress, X.ButtonRelease):
            continue
        held = "".join(name for name, mask in masks.items() if event.state & mask)
        if event.type != X.KeyPress:
            x, y = round(100 * event.root_x / width), round(100 * event.root_y / height)
            way = "down" if event.type == X.ButtonPress else "up"
            seen.append(f"{held}{way}{event.detail}@{x},{y}")
        elif (key := names.get(server.keycode_to_keysym(event.detail, 0), "?"))[-2:] not in (
            "_L", "_R"
        ):
            seen.append(held + key)
    with open("/home/user/.events.new", "w") as file:
        file.write(f"{before} {' '.join(seen)}")
    os.replace("/home/user/.events.new", "/home/user/.events")
    time.sleep(0.05)
"""

START = f"""
import os, subprocess, time
nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
subprocess.Popen(["python3", "-c", {_RECORDER!r}], start_new_session=True, **nowhere)
while not os.path.exists("/home/user/.events"):
    time.sleep(0.05)
"""
"""A set-up script."""

REPORT = """
import pathlib, time
asked, notes = time.monotonic(), pathlib.Path("/home/user/.events")
while float((words := notes.read_text().split())[0]) < asked:
    time.sleep(0.05)
print("EVENTS:", *words[1:])
print("REWARD: 1")
"""
"""A grader, which waits until the window has caught up."""


def events_in(output):
    return output.partition("EVENTS:")[2].splitlines()[0].strip()
