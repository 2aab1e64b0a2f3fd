"""One episode as a GIF: each screen that the agent saw, with what it did there."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from deskfarm.actions.pointer import Mark, marks
from deskfarm.analysis.exports import Source, with_screens
from deskfarm.core.errors import BadInput
from deskfarm.core.records import Episode, Step

WIDTH = 1120
CAPTION_HEIGHT = 64
FRAME_MS = 1500
_RED = "#ff2d55"
_PROMPTS = {"bash": "$", "python": ">>>"}


def write(source: Source, path: Path) -> None:
    episode = next(source.episodes)
    if episode.first_screenshot is None:
        why = episode.damage or episode.error or episode.status
        raise BadInput(f"episode {episode.id} has no screenshot: {why}")
    frames = _frames(source, episode, episode.first_screenshot)
    next(frames).save(path, "GIF", save_all=True, append_images=frames, duration=FRAME_MS, loop=0)


def _frames(source: Source, episode: Episode, screen: str) -> Iterator[Image.Image]:
    yield _frame(source.blob(screen), source.instruction(episode), [])
    desktop = source.info.spec.desktop
    drawn = marks([step.actions for step in episode.steps], (desktop.width, desktop.height))
    for number, (step, before) in enumerate(with_screens(episode), start=1):
        screen = before or screen
        yield _frame(source.blob(screen), f"{number}. {_words(step)}", drawn[number - 1])
        screen = step.screenshot or screen
    ending = episode.error if episode.score is None else f"Score {episode.score:g}"
    yield _frame(
        source.blob(screen), ending or ("No grader" if episode.is_ungraded else episode.status), []
    )


def _words(step: Step) -> str:
    commands = [f"{_PROMPTS[a.name]} {a.command}" for a in step.actions if a.used_cli]
    slip = [f"Slip: {step.slip}"] if step.slip else []
    return " ".join([*slip, step.text, *commands])


def _frame(png: bytes, caption: str, drawn: Sequence[Mark]) -> Image.Image:
    screen = Image.open(io.BytesIO(png)).convert("RGB")
    height = round(screen.height * WIDTH / screen.width)
    frame = Image.new("RGB", (WIDTH, height + CAPTION_HEIGHT), "#16181d")
    frame.paste(screen.resize((WIDTH, height), Image.Resampling.LANCZOS))
    pen = ImageDraw.Draw(frame)
    for mark in drawn:
        points = [(x * WIDTH, y * height) for x, y in filter(None, (mark.at, mark.to))]
        pen.line(points, _RED, width=3)
        for point in points:
            pen.circle(point, 5 if mark.what == "move" else 13, outline=_RED, width=4)
    lines = textwrap.fill(caption[:1000], 125, max_lines=2, placeholder=" ...")
    pen.text((14, height + 10), lines, "white", ImageFont.load_default(17))
    return frame.quantize(method=Image.Quantize.FASTOCTREE)
