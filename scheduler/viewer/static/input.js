// Turns a person's mouse and keyboard on a picture of a desktop into lines of pyautogui.

const BUTTONS = ["left", "middle", "right"];
const MODIFIERS = { ctrlKey: "ctrl", metaKey: "ctrl", altKey: "alt", shiftKey: "shift" };
const KEYS = {
  " ": "space",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
  ArrowUp: "up",
  ContextMenu: "apps",
};
const NAMED = /^(Backspace|Delete|End|Enter|Escape|Home|Insert|PageDown|PageUp|Tab|F\d+)$/;
const DRAG_PIXELS = 4;
const NEXT_CLICK_MS = 300;
const NOTCH = 100;

/** JSON's strings are Python's too. */
const call = (name, ...args) =>
  `pyautogui.${name}(${args.map((it) => JSON.stringify(it)).join(", ")})`;

function modifiersOf(event) {
  const down = Object.keys(MODIFIERS).filter((modifier) => event[modifier]);
  return [...new Set(down.map((modifier) => MODIFIERS[modifier]))];
}

const withModifiers = (keys, lines) => [
  ...keys.map((key) => call("keyDown", key)),
  ...lines,
  ...keys.map((key) => call("keyUp", key)),
];

/** Returns a function that sends at once a click that still waits to become a double one. */
export function captureInput(element, { width, height }, send) {
  let pressed;
  let clicked;
  let scrolled = 0;

  function place({ clientX, clientY }) {
    const box = element.getBoundingClientRect();
    const pixel = (share, size) => Math.min(Math.max(Math.floor(share * size), 0), size - 1);
    return [
      pixel((clientX - box.left) / box.width, width),
      pixel((clientY - box.top) / box.height, height),
    ];
  }

  // Two clicks that arrived in two steps would be no double click, so the first waits a moment.
  function flush() {
    if (!clicked) return;
    const { at, button, keys, count, timer } = clicked;
    clearTimeout(timer);
    clicked = null;
    send(withModifiers(keys, [call("click", ...at, count, 0, button)]));
  }

  function flushAndSend(lines) {
    flush();
    send(lines);
  }

  const isFar = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) > DRAG_PIXELS;
  const on = (type, handle) => element.addEventListener(type, handle, { passive: false });

  on("contextmenu", (event) => event.preventDefault());
  on("pointerdown", (event) => {
    pressed = BUTTONS[event.button] && event;
    element.setPointerCapture(event.pointerId);
  });
  on("pointerup", (event) => {
    if (!pressed) return;
    const [from, button, keys] = [pressed, BUTTONS[pressed.button], modifiersOf(event)];
    pressed = null;
    if (isFar(from, event)) {
      const [start, end] = [place(from), place(event)];
      const drag = [call("mouseDown", ...start, button), call("moveTo", ...end, 0.2)];
      return flushAndSend(withModifiers(keys, [...drag, call("mouseUp", ...end, button)]));
    }
    if (clicked && (clicked.button !== button || isFar(clicked.from, from))) flush();
    clicked ??= { from, at: place(from), button, keys, count: 0 };
    clicked.count += 1;
    clearTimeout(clicked.timer);
    clicked.timer = setTimeout(flush, NEXT_CLICK_MS);
  });
  on("wheel", (event) => {
    if (document.activeElement !== element) return;
    event.preventDefault();
    scrolled += event.deltaMode ? Math.sign(event.deltaY) * NOTCH : event.deltaY;
    const notches = Math.trunc(scrolled / NOTCH);
    scrolled -= notches * NOTCH;
    if (!notches) return;
    flushAndSend(withModifiers(modifiersOf(event), [call("scroll", -notches, ...place(event))]));
  });
  on("keydown", (event) => {
    event.stopPropagation(); // The viewer's own keys would take them.
    const { key } = event;
    if (key === "Escape" && event.shiftKey) return element.blur();
    const isCharacter = [...key].length === 1;
    if (!isCharacter && !KEYS[key] && !NAMED.test(key)) return;
    event.preventDefault();
    const keys = modifiersOf(event);
    const isText = event.getModifierState("AltGraph") || keys.every((it) => it === "shift");
    if (isCharacter && isText) return flushAndSend([call("write", key)]);
    flushAndSend([call("hotkey", ...keys, KEYS[key] ?? key.toLowerCase())]);
  });
  return flush;
}
