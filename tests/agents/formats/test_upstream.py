"""Our readers against upstream's own parsers, on generated replies.

Both give pyautogui code, which is run against a stand-in that notes what it would do. The replies
keep clear of the deliberate differences, which docs/guides/agents.md lists.
"""

import json
import string
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskfarm.agents import slips
from deskfarm.core.calls import ModelCall
from deskfarm.core.errors import Unparseable
from deskfarm.core.spec import AgentSpec
from deskfarm.guest.input.keys import key_named
from deskfarm.guest.input.scripts import python_script
from tests.support import upstream
from tests.support.formats import block, qwen, qwen_xml, ui_tars

SIDE = 980
"""Of the screen and of its picture: whole patches, so that neither side scales a position."""

TARS = "ui_tars/action_parser.py"


class Hands:
    """In pyautogui's place."""

    def __init__(self):
        self.did = []

    def click(self, x=None, y=None, button="left", clicks=1):
        self.moveTo(x, y)
        self.did += [f"click {button}"] * clicks

    def doubleClick(self, x=None, y=None, button="left"):
        self.click(x, y, button, 2)

    def tripleClick(self, x=None, y=None):
        self.click(x, y, clicks=3)

    def rightClick(self, x=None, y=None):
        self.click(x, y, "right")

    def middleClick(self, x=None, y=None):
        self.click(x, y, "middle")

    def moveTo(self, x, y):
        self.did += [] if x is None else [f"move {x:.1f} {y:.1f}"]

    def dragTo(self, x, y, duration):
        self.did.append(f"drag {x:.1f} {y:.1f} in {duration:g}")

    def scroll(self, clicks, x=None, y=None):
        self.moveTo(x, y)
        self.did.append(f"scroll {clicks}")

    def hscroll(self, clicks):
        self.did.append(f"hscroll {clicks}")

    def keyDown(self, key, way="down"):
        self.did.append(f"{way} {({' ': 'space', chr(10): 'enter'}).get(key) or key_named(key)}")

    def keyUp(self, key):
        self.keyDown(key, "up")

    def hotkey(self, *keys):
        for key in keys:
            self.keyDown(key)
        for key in reversed(keys):
            self.keyUp(key)

    def write(self, text, interval=0):
        for character in text:
            self.hotkey(character)

    press, typewrite = hotkey, write


def effects(codes):
    hands = Hands()
    modules = {"pyautogui": hands, "time": SimpleNamespace(sleep=lambda _: None)}
    names = {"__builtins__": {"__import__": lambda name, *_: modules[name]}, **modules}
    for code in codes:
        if code in ("WAIT", "DONE", "FAIL"):
            hands.did.append(code)
        else:
            exec(code, names)
    return hands.did


def ours(kind, text):
    def code(action):
        words = {"wait": "WAIT", "answer": "DONE", "success": "DONE", "failure": "FAIL"}
        return words.get(action.name) or words.get(action.command) or python_script(action.command)

    answer = ModelCall(prompt="0" * 64, model="m", text=text, finish_reason="stop")
    try:
        return effects(map(code, slips.read(answer, AgentSpec(kind=kind), SIDE).turn().actions))
    except Unparseable:
        return []


@pytest.fixture(scope="module")
def theirs():
    loaded = {}

    def qwen_agent(module, text):
        agent = SimpleNamespace(coordinate_type="absolute")
        return module.parse_response(agent, text, SIDE, SIDE, SIDE, SIDE)[1]

    def tars(module, text, model_type, side):
        actions = module.parse_action_to_structure_output(text, 1000, SIDE, SIDE, model_type)
        # Its second half forgets to scale a scroll's position, so it is given pixels.
        for inputs in (action["action_inputs"] for action in actions):
            for name in inputs.keys() & {"start_box", "end_box"}:
                inputs[name] = str([value * side for value in json.loads(inputs[name])])
        return [module.parsing_response_to_pyautogui_code(actions, 1, 1, False, 1)]

    parsers = {
        "qwen2.5-vl": (upstream.published, "mm_agents/qwen25vl_agent.py", qwen_agent),
        "qwen3-vl": (upstream.published, "mm_agents/qwen3vl_agent.py", qwen_agent),
        "qwen3.5": (upstream.checked_out, "mm_agents/qwen35vl_agent.py", qwen_agent),
        "ui-tars": (upstream.published, TARS, lambda *given: tars(*given, "qwen2vl", 1000)),
        "ui-tars-1.5": (upstream.published, TARS, lambda *given: tars(*given, "qwen25vl", SIDE)),
        "pyautogui": (
            upstream.published,
            "mm_agents/agent.py",
            lambda module, text: module.parse_code_from_string(text),
        ),
    }

    def theirs(kind, text):
        load, path, parse = parsers[kind]
        loaded[path] = loaded.get(path) or load(path)
        return effects(parse(loaded[path], text))

    return theirs


numbers = st.integers(0, SIDE - 1)
points = st.lists(numbers, min_size=2, max_size=2)
modifiers = st.lists(st.sampled_from(["ctrl", "shift", "alt", "win"]), max_size=2, unique=True)
named_keys = st.sampled_from(["enter", "Tab", "esc", "left", "pagedown", "F5", "space", "delete"])
chords = st.builds(
    lambda held, key: [*held, key], modifiers, named_keys | st.sampled_from("az09+-,./=[")
)
words = st.text(string.ascii_letters + string.digits + ' ,.:!?=+()[]{}<>"#é日', min_size=1)
prose = st.sampled_from(["Go on.", "It's the (second) one: {a}.", "First this.\nThen that."])


def in_thinking(replies):
    around = st.sampled_from(["{}", "<think>\n{}\n</think>", "Hm.\n</think>\n\n{}"])
    return st.builds(str.format, around, replies)


def call(action, optional=None, **required):
    return st.fixed_dictionaries({"action": action, **required}, optional=optional)


def wrapped(keys):
    """As far as upstream mends it. It leaves the quote of `a']`, and then fails."""
    opened = [[start + keys[0], *keys[1:]] for start in ("['", '["', "keys=[")]
    closed = [[*some[:-1], some[-1] + "]"] for some in opened if some[1:] and keys[-1] != "["]
    return st.sampled_from([keys, *opened, *closed])


def qwen_replies(kind):
    is_xml = kind == "qwen3.5"
    clicks = st.sampled_from(["left_click", "right_click", "middle_click", "double_click"])
    held = {"text": modifiers.map("+".join)} if is_xml else {}
    keys = chords.map(json.dumps) if is_xml else chords.flatmap(wrapped)
    good = st.one_of(
        call(clicks, {"coordinate": points, "status": st.just("success"), **held}),
        call(st.just("mouse_move"), coordinate=points),
        call(st.just("left_click_drag"), {"duration": st.integers(1, 3)}, coordinate=points),
        call(st.just("scroll"), pixels=st.integers(-500, 500)),
        call(st.just("key"), keys=keys),
        call(st.just("type"), text=words.map(lambda text: f"a{text}z")),
        call(st.just("wait"), {"time": numbers}),
    ).map(lambda arguments: (qwen_xml if is_xml else qwen)(**arguments))
    bad = st.sampled_from(
        [
            (qwen_xml if is_xml else qwen)(action="swipe"),
            (qwen_xml if is_xml else qwen)(action="wait").replace("computer_use", "browser"),
            qwen(action="wait").replace("}}", "}"),
            "Action: Nothing.",
        ]
    )
    bare = good.map(lambda text: "Action: Go on.\n  " + text.split("\n")[2])
    calls = st.lists(good | bad if is_xml else good | bad | bare, min_size=1, max_size=3)
    ending = st.builds("{}\n{}".format, good, st.just(qwen_xml(action="terminate")))
    if not is_xml:
        ending = st.just(qwen(action="terminate", status="success"))
    return in_thinking(calls.map("\n".join) | ending)


def tars_replies():
    def boxes(name, alias):
        return st.one_of(
            points.map(lambda p: f"{name}='({p[0]},{p[1]})'"),
            points.map(lambda p: f'{name}="({p[0]}, {p[1]})"'),
            points.map(lambda p: f"{alias}='<point>{p[0]} {p[1]}</point>'"),
            st.builds(lambda a, b: f"{name}='{(*a, *b)}'", points, points),
        )

    at = boxes("start_box", "point")
    clicks = st.sampled_from(["click", "left_single", "left_double", "right_single", "hover"])
    ways = st.sampled_from(["up", "down", "Down"])
    action = st.one_of(
        st.builds("{}({})".format, clicks, at),
        st.builds(
            "{}({}, {})".format,
            st.sampled_from(["drag", "select"]),
            boxes("start_box", "start_point"),
            boxes("end_box", "end_point"),
        ),
        st.builds(
            "scroll({}, direction='{}')".format, at.filter(lambda box: box.count(",") < 3), ways
        ),
        st.builds("scroll(direction='{}')".format, ways),
        st.builds(
            "hotkey({}='{}')".format, st.sampled_from(["key", "hotkey"]), chords.map(" ".join)
        ),
        st.builds(
            "{}(key='{}')".format, st.sampled_from(["press", "keydown", "release"]), named_keys
        ),
        st.just("hotkey(key='arrowleft')"),
        words.map(lambda text: f"type(content='a{text}')"),
        st.just("open_app(name='Calc')"),
    )
    actions = st.lists(action, min_size=1, max_size=3).map("\n\n".join) | st.just("finished()")
    turn = st.builds("Thought: {}\nAction: {}".format, prose, actions)
    whole = st.lists(turn, min_size=1, max_size=2).map("\n".join)
    return whole | whole.filter(lambda text: text[-2] != "(").map(lambda text: text[:-1])


def code_replies():
    line = st.one_of(
        points.map(lambda p: f"pyautogui.click({p[0]}, {p[1]})"),
        chords.map(lambda keys: f"pyautogui.hotkey(*{keys})"),
        words.map(lambda text: f"pyautogui.write({text!r})"),
        st.just("time.sleep(1)"),
    )
    word = st.sampled_from(["WAIT", "DONE", "FAIL"])
    lines = st.builds(
        lambda some, last: some + last, st.lists(line, min_size=1), st.lists(word, max_size=1)
    )
    code = st.builds(str.join, st.sampled_from(["\n", "; "]), lines)
    blocks = st.one_of(
        st.builds(block, code | word, st.sampled_from(["python", "py", ""])),
        word.map("```{}```".format),
        line.map("```python {}```".format),
        prose,
    )
    return in_thinking(st.lists(blocks, min_size=1, max_size=3).map("\n".join)) | word


REPLIES = {
    **{kind: qwen_replies(kind) for kind in ("qwen2.5-vl", "qwen3-vl", "qwen3.5")},
    **dict.fromkeys(("ui-tars", "ui-tars-1.5"), tars_replies()),
    "pyautogui": code_replies(),
}


@pytest.mark.parametrize("kind", REPLIES)
def test_a_reply_does_here_what_it_does_upstream(theirs, kind):
    theirs(kind, ui_tars("wait()"))  # It may skip.
    acted = []

    @settings(max_examples=200)
    @given(REPLIES[kind])
    def compare(text):
        expected = theirs(kind, text)
        assert ours(kind, text) == expected
        acted.append(bool(expected))

    compare()
    assert sum(acted) > len(acted) / 2


def pressing(*keys):
    return [f"down {key}" for key in keys] + [f"up {key}" for key in reversed(keys)]


CLICK, AT, END = "click left", "move 5.0 7.0", "drag 5.0 7.0 in 0.5"
DRAG = {"action": "left_click_drag", "coordinate": [5, 7]}


@pytest.mark.parametrize(
    ("kind", "text", "here", "there"),
    [
        ("ui-tars", ui_tars("hotkey(key='ctrl+s')"), pressing("ctrl", "s"), pressing(None)),
        ("ui-tars", ui_tars("hotkey(key='ctrl S')"), pressing("ctrl", "s"), pressing("ctrl", "S")),
        ("ui-tars", ui_tars("hotkey(key='bogus a')"), [], pressing(None, "a")),
        (
            "ui-tars",
            ui_tars("scroll(point='(0,0,10,14)', direction='up')"),
            [AT, "scroll 5"],
            ["move 0.0 0.0", "scroll 5"],
        ),
        ("ui-tars", ui_tars("scroll(direction='left')"), ["hscroll -5"], []),
        ("ui-tars", ui_tars("click(point='(5,7)', button='right')"), [], [AT, CLICK]),
        ("qwen3-vl", qwen(**DRAG, start_coordinate=[1, 2]), ["move 1.0 2.0", END], [END]),
        ("qwen3-vl", qwen(action="mouse_move"), [], ["move 0.0 0.0"]),
        ("qwen3-vl", qwen(action="terminate", status="failure"), ["FAIL"], ["DONE"]),
        ("qwen3-vl", qwen(action="swipe") + "\n" + qwen(action="terminate"), [], ["DONE"]),
        (
            "qwen3-vl",
            qwen(action="scroll", pixels=3, direction="down", coordinate=[5, 7]),
            [AT, "scroll -3"],
            ["scroll 3"],
        ),
        (
            "qwen3-vl",
            qwen(action="left_click", text="ctrl"),
            ["down ctrl", CLICK, "up ctrl"],
            [CLICK],
        ),
        (
            "qwen3-vl",
            qwen(action="type", text="\\n"),
            pressing("\\") + pressing("n"),
            pressing("enter"),
        ),
        ("qwen3.5", qwen_xml(action="triple_click"), [CLICK] * 3, [CLICK] * 2),
        ("qwen3.5", qwen_xml(action="type", text=" "), pressing("space"), []),
        ("pyautogui", f"<think>{block('FAIL')}</think>```WAIT```", ["WAIT"], ["FAIL", "WAIT"]),
    ],
)
def test_a_deliberate_difference_is_as_the_docs_say(theirs, kind, text, here, there):
    assert (ours(kind, text), theirs(kind, text)) == (here, there)
