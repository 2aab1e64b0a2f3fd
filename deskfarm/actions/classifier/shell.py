"""The effects of a bash script: its own syntax, and each program that it runs."""

import re
from functools import partial

from tree_sitter import Node

from deskfarm.actions.classifier.effects import NOTHING, USES_GUI, Effects, total, uses
from deskfarm.actions.classifier.programs import Invocation, is_harmless_variable, program_effects
from deskfarm.actions.classifier.python import Shell, imports_pyautogui, python_effects
from deskfarm.actions.classifier.shell_syntax import parse, unquote, walk
from deskfarm.core.model import digest_of

_MAX_NESTING = 3

_HARMLESS_SYNTAX = {
    *("program", "comment", "list", "subshell", "compound_statement", "redirected_statement"),
    *("for_statement", "do_group", "brace_expression", "variable_name", "command_name"),
    *("word", "number", "string", "string_content", "raw_string", "concatenation"),
    *("heredoc_start", "heredoc_body", "heredoc_content", "heredoc_end"),
    *("heredoc_redirect", "file_descriptor", "pipeline"),
}
_HARMLESS_REDIRECT = re.compile(r"[12&]?>>? */dev/null|[12]?>&[12]")
_HARMLESS_EXPANSION = re.compile(r"\$(\?|HOME|DISPLAY|\{DISPLAY(:-:[\d.]+)?\}|\(seq[\d ]+\))")
_MAY_BE_HARMLESS = re.compile(r"pyautogui|xdotool|pynput|sleep")
_MENTIONS_A_DRIVER = re.compile(r"pyautogui|xdotool|pynput")
# bash stops at Python's first call, with a syntax error, and nothing before it here does harm.
_BARE_PYTHON = re.compile(
    r"(?:[\s;]|#.*+|(?:import|from) [\w ,*]++|pyautogui\.\w+ *= *[\w.]++)*+"
    r"(?:for \w+ in range|(?:pyautogui|time|pg)\.\w+)\((?!\s*\)\s*[({\[])"
)
# Nor does bash run a command whose quote is never closed.
_UNCLOSED_PYTHON = re.compile(r"""python3? -c (?:"([^"`$\\]*+)|'([^']*+))""")
_EXPANSION = re.compile(r"`|\$[\w({\[@*#?$!-]")
_WORD_EXPANSION = re.compile(r"[`$*?\[{]")
_LITERAL = {"raw_string", "string_content", "comment", "heredoc_start", "heredoc_body"}
# The grammar skips these as white space, where bash makes them part of a word.
_DISPUTED = re.compile(rb"[^\t\n -\xff]|(?<=\S)\\\n|\\[^\n']|\n[ \t]*+\\|[^\s;]#")


def shell_effects(script: str, nesting: int = 0) -> Effects:
    if nesting > _MAX_NESTING or not _MAY_BE_HARMLESS.search(script):
        return uses(script)
    shell = partial(shell_effects, nesting=nesting + 1)
    if _BARE_PYTHON.match(script):
        return python_effects(script, shell)
    if unclosed := _UNCLOSED_PYTHON.fullmatch(script):
        return python_effects(unclosed[1] or unclosed[2], shell)
    source = script.encode(errors="replace")
    root = parse(source)
    if root is not None and (closed := _with_document_closed(source, root)):
        source, root = closed, parse(closed)
    if root is None:
        uses_gui = _MENTIONS_A_DRIVER.search(script) is not None
        return Effects(uses_gui, "more shell than can be checked")
    effects = _Script(source, root, shell).effects()
    if root.has_error:
        effects |= Effects(imports_pyautogui(script), "shell that does not parse")
    return effects


def _with_document_closed(source: bytes, root: Node) -> bytes | None:
    """bash reads a here-document whose last line never comes to the script's end. So must we."""
    for node in (node for node in walk(root) if node.type == "heredoc_start"):
        before, after = source[: node.start_byte], source[node.end_byte :]
        opener = source[node.start_byte : node.end_byte]
        delimiter = opener.strip(b"'\"")
        tabs = b"\t" if before.rstrip().endswith(b"<<-") else b""
        lines = (line.lstrip(tabs) for line in after.split(b"\n")[1:])
        if re.fullmatch(rb"\w+", delimiter) and delimiter not in lines:
            fresh = b"END_" + digest_of(source).encode()
            return b"%b%b%b\n%b" % (before, opener.replace(delimiter, fresh), after, fresh)
    return None


class _Script:
    def __init__(self, source: bytes, root: Node, shell: Shell) -> None:
        self._source = source
        self._shell = shell
        self._nodes = list(walk(root, skip=self._is_harmless_expansion))
        self._stdin: dict[int, str] = {}
        self._written = NOTHING

    def effects(self) -> Effects:
        documents = total(self._document(n) for n in self._nodes if n.type == "heredoc_redirect")
        echoed = [self._words(node) for node in self._nodes if node.type == "command"]
        texts = [w for words in echoed if words[:1] in (["echo"], ["printf"]) for w in words]
        if any(map(imports_pyautogui, [*self._stdin.values(), *texts])):
            self._written = USES_GUI
        pipes = total(self._pipe(node) for node in self._nodes if node.type == "pipeline")
        return documents | pipes | total(map(self._effects_of, self._nodes)) | self._spelling()

    def _is_harmless_expansion(self, node: Node) -> bool:
        is_expansion = node.type in ("simple_expansion", "expansion", "command_substitution")
        return is_expansion and _HARMLESS_EXPANSION.fullmatch(self._text(node)) is not None

    def _pipe(self, pipeline: Node) -> Effects:
        """`echo` or `cat` of a fixed text is one more way to hand a program its input."""
        commands, above = pipeline.named_children, pipeline.parent
        if above and above.type == "heredoc_redirect":
            commands = [_reader(above), *commands]
        text = None
        if [command.type for command in commands] == ["command", "command"]:
            match self._words(commands[0]):
                case ["cat"]:
                    text = self._stdin.get(commands[0].id)
                case ["echo", echoed] if "\\" not in echoed:
                    text = echoed
        if text is None or commands[1].id in self._stdin:
            return uses(self._text(pipeline))
        self._stdin[commands[1].id] = text
        return NOTHING

    def _spelling(self) -> Effects:
        bare = bytearray(self._source)
        for node in self._nodes:
            if node.type in _LITERAL:
                start = node.start_byte + (node.type == "comment")
                bare[start : node.end_byte] = b"x" * (node.end_byte - start)
        disputed = _DISPUTED.search(bare)
        return uses(ascii(disputed[0].decode(errors="replace"))) if disputed else NOTHING

    def _effects_of(self, node: Node) -> Effects:
        match node.type:
            case "command":
                return self._command(node)
            case "variable_assignment":
                harmless = is_harmless_variable(unquote(self._text(node)))
            case "declaration_command":
                assigned = {child.type for child in node.named_children}
                harmless = node.children[0].type == "export" and assigned == {"variable_assignment"}
            case "file_redirect":
                harmless = _HARMLESS_REDIRECT.fullmatch(self._text(node)) is not None
            case "for_statement":
                # A loop over PATH or PYTHONPATH would change what the programs inside it are.
                harmless = not any(self._text(n).isupper() for n in node.named_children[:1])
            case "word":
                harmless = not _WORD_EXPANSION.search(self._text(node))
            case "herestring_redirect":
                harmless = node.parent is not None and node.parent.type == "command"
            case other:
                harmless = other in _HARMLESS_SYNTAX
        return NOTHING if harmless else uses(self._text(node))

    def _command(self, node: Node) -> Effects:
        stdin = self._stdin.get(node.id)
        for redirect in node.children_by_field_name("redirect"):
            if redirect.type == "herestring_redirect":
                if stdin is not None or not self._text(redirect).startswith("<<<"):
                    return uses(self._text(redirect)) | self._written
                stdin = unquote(self._text(redirect)[3:].strip())
        call = Invocation(self._words(node), stdin, self._written)
        return program_effects(call, self._shell)

    def _words(self, command: Node) -> list[str]:
        nodes = command.children_by_field_name("name") + command.children_by_field_name("argument")
        return [unquote(self._text(node)) for node in nodes]

    def _document(self, redirect: Node) -> Effects:
        """Note a here-document as its command's input, and check that bash reads it as we do."""
        parts = {child.type: child for child in redirect.children}
        if not {"heredoc_start", "heredoc_body", "heredoc_end"} <= parts.keys():
            return uses(self._text(redirect))
        start = self._source.rfind(b"\n", 0, parts["heredoc_body"].start_byte) + 1
        end = parts["heredoc_end"].end_byte
        lines = self._source[start:end].decode(errors="replace").split("\n")
        if "<<-" in parts:
            lines = [line.lstrip("\t") for line in lines]
        opener = self._text(parts["heredoc_start"])
        delimiter = unquote(opener)
        body = "\n".join(lines[:-1] if lines[-1].strip() == delimiter else lines) + "\n"

        # The grammar ends a document at any line that starts like its delimiter. bash does not.
        plain = lines[-1] == delimiter and delimiter not in lines[:-1]
        plain &= self._source[end : end + 1] in (b"", b"\n")
        plain &= "file_descriptor" not in parts and not redirect.child_by_field_name("argument")
        if opener == delimiter:
            plain &= "\\\n" not in body and not _EXPANSION.search(re.sub(r"\\.", "", body))
            body = re.sub(r"\\([\\$`])", r"\1", body)
        reader = _reader(redirect)
        plain &= reader.type == "command" and reader.id not in self._stdin
        self._stdin[reader.id] = body
        return NOTHING if plain else Effects(beyond_gui="a here-document that is not plain text")

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")


def _reader(redirect: Node) -> Node:
    """The grammar hangs the redirect of `a && b <<EOF` on the whole list, but it is b's."""
    node = (redirect.parent or redirect).named_children[0]
    while node.type in ("list", "pipeline"):
        node = node.named_children[-1]
    return node
