import argparse
from typing import Literal

import pytest
from fastapi import FastAPI
from pydantic import Field, create_model

from tests.compatibility import surface


def test_the_surface_changes_only_on_purpose():
    changed = sorted(map(": ".join, set(surface.current()) ^ surface.stored()))
    assert not changed, "\n".join(["If these changes are meant, run `make surface`:", *changed])


def command(*arguments):
    parser = argparse.ArgumentParser("tool")
    for name, options in arguments:
        parser.add_argument(name, **options)
    return set(surface.of_command(parser))


def function(call):
    return set(surface.of_function(call, "call"))


def route(takes=None, gives=None):
    api = FastAPI()
    asked = create_model("Asked", **{"size": (int, 1)} | (takes or {}))
    told = create_model("Told", **{"size": (int, ...)} | (gives or {}))

    @api.post("/")
    def post(body: asked) -> told: ...

    return set(surface.of_api(api.openapi(), ("/",)))


FORM = ("--form", {"choices": ["a", "b"]})


@pytest.mark.parametrize(
    ("old", "new", "is_break"),
    [
        (command(FORM), command(FORM, ("--more", {})), False),
        (command(FORM), command(("--form", {"choices": ["a", "b", "c"]})), False),
        (command(FORM), command(("--form", {"choices": ["a"]})), True),
        (command(FORM), command(("--format", FORM[1])), True),
        (command(FORM), command(FORM, ("path", {})), True),
        (function(lambda a: 0), function(lambda a, b=1: 0), False),
        (function(lambda a: 0), function(lambda a=1: 0), False),
        (function(lambda a: 0), function(lambda a, b: 0), True),
        (function(lambda a, b: 0), function(lambda b, a: 0), True),
        (function(lambda a=1: 0), function(lambda a=2: 0), True),
        (route(), route(takes={"more": (int, Field(0, ge=0))}), False),
        (route(), route(takes={"size": (int | str, 1)}), False),
        (route(), route(takes={"size": (int | None, 1)}), False),
        (route(), route(gives={"more": (Literal["a"], ...)}), False),
        (route(), route(takes={"more": (int, ...)}), True),
        (route(), route(takes={"size": (int, 2)}), True),
        (route(), route(takes={"size": (int, Field(1, le=5))}), True),
        (route(), route(gives={"size": (int | None, ...)}), True),
    ],
)
def test_a_break_is_told_from_an_addition(old, new, is_break):
    assert old != new
    assert bool(surface.breaks(old, new)) == is_break
