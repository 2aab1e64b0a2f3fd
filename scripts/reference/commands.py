"""commands.md, from the command's argument parser."""

import argparse
from collections.abc import Iterator

from deskfarm.cli.parser import build_parser

from .markdown import code, link, listed, prose, table


def commands(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    """The parser, and every one below it."""
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for below in action.choices.values():
                yield from commands(below)


def arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """The positional ones come first."""
    built_in = argparse._SubParsersAction | argparse._HelpAction
    own = (action for action in parser._actions if not isinstance(action, built_in))
    return sorted(own, key=lambda action: bool(action.option_strings))


def page() -> Iterator[str]:
    top, *below = commands(build_parser())
    runnable = [parser for parser in below if parser.get_default("handler")]
    yield "# Commands"
    yield (
        f"{top.epilog} `--help` prints a command's part of this page, and `deskfarm --version` the "
        "version. [Keys](keys.md) has what `KEY=VALUE` can set."
    )
    yield table(
        ["Command", "What it does"],
        ([link(each.prog, label=code(each.prog)), _summary(each)] for each in runnable),
    )
    for parser in runnable:
        yield f"## {parser.prog}"
        yield f"```text\n{_usage(parser)}\n```"
        yield prose(parser.description)
        rows = ([_spelling(action), _description(action)] for action in arguments(parser))
        yield table(["Argument", "Meaning"], rows)


def _summary(parser: argparse.ArgumentParser) -> str:
    first, *_ = " ".join(prose(parser.description).split()).split(". ")
    return f"{first.removesuffix('.')}."


def _usage(parser: argparse.ArgumentParser) -> str:
    """argparse's own depends on the terminal's width and on Python's version."""
    words = [parser.prog]
    for action in arguments(parser):
        if not action.option_strings:
            words.append(f"[{_value(action)}]" if action.nargs in ("?", "*") else _value(action))
        elif action.required:
            words.append(f"{action.option_strings[0]} {_value(action)}")
    has_options = any(action.option_strings and not action.required for action in arguments(parser))
    return " ".join(words + ["[OPTIONS]"] * has_options)


def _value(action: argparse.Action) -> str:
    name = "" if action.nargs == 0 else str(action.metavar or action.dest.upper())
    return name + "..." * (action.nargs in ("*", "+"))


def _spelling(action: argparse.Action) -> str:
    return code(f"{', '.join(action.option_strings)} {_value(action)}".strip())


def _description(action: argparse.Action) -> str:
    choices = f"{listed(map(code, action.choices), 'or')}. " if action.choices else ""
    has_default = action.default and isinstance(action.default, str)
    return (
        choices + prose(action.help) + f" By default, {code(action.default)}." * bool(has_default)
    )
