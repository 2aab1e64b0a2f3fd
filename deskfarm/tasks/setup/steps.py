"""OSWorld's set-up steps, which bundles use too, as validated data."""

from collections.abc import Iterator, Sequence
from operator import not_
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    JsonValue,
    PlainValidator,
    model_validator,
)

from deskfarm.core.model import Model
from deskfarm.core.names import suggest

HISTORY_URL = (
    "https://huggingface.co/datasets/xlangai/ubuntu_osworld_file_cache/resolve/main/chrome/"
    "44ee5668-ecd5-4366-a6ce-c1c9b8d4e938/history_empty.sqlite?download=true"
)
"""The empty browser history that upstream's `update_browse_history` fills."""


def _text(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    if "\0" in text:
        raise ValueError("it holds a null character")
    return text


def _command(value: Any) -> str | list[str]:
    words = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) for word in words):
        raise ValueError("give a string, or a list of strings")
    _text("".join(words))
    return value if isinstance(value, str) else words


Text = Annotated[str, AfterValidator(_text)]
Command = Annotated[str | list[str], PlainValidator(_command)]


class File(Model):
    model_config = ConfigDict(extra="ignore")

    url: Text
    path: Text


class Download(Model):
    type: Literal["download"] = "download"
    files: list[File]


class Runs(Model):
    """A step with a command."""

    command: Command
    shell: bool = False

    @property
    def line(self) -> str:
        return self.command if isinstance(self.command, str) else " ".join(self.command)


class Launch(Runs):
    type: Literal["launch"] = "launch"


class Until(Model):
    returncode: int | None = None
    stdout: str | None = None
    stderr: str | None = None


class Execute(Runs):
    type: Literal["execute", "command"] = "execute"
    stdout: str = ""
    """A name under which the grader finds what the command printed."""
    stderr: str = ""
    until: Until | None = None
    """Repeat the command until one of these holds."""
    # These are stored only when set, so that the tasks from before them keep their digests.
    check: bool = Field(False, exclude_if=not_)
    """Fail unless the command exits with 0."""
    quiet: bool = Field(False, exclude_if=not_)
    """Keep the command and its output out of the log."""


class Open(Model):
    type: Literal["open"] = "open"
    path: Text


class Window(Model):
    type: Literal["activate_window", "close_window"]
    window_name: Text
    strict: bool = False
    by_class: bool = False


class Sleep(Model):
    type: Literal["sleep"] = "sleep"
    seconds: float = Field(ge=0, le=3600)


class OpenTabs(Model):
    type: Literal["chrome_open_tabs"] = "chrome_open_tabs"
    urls_to_open: list[Text]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _page(url: str) -> str:
    return str(HttpUrl(url))


_State = Text | dict[str, JsonValue] | None


class OpenSites(Model):
    """Opens OSWorld V2's mock sites, after giving each a state of this attempt's own."""

    model_config = ConfigDict(extra="allow")

    type: Literal["chrome_open_tabs_with_state"] = "chrome_open_tabs_with_state"
    url: Annotated[list[Annotated[str, AfterValidator(_page)]], BeforeValidator(_listed)]
    state: Annotated[list[_State], BeforeValidator(_listed)] = Field(default=[None])
    """For each URL, or once for all: a JSON file or an object. With none, a site keeps its own."""

    @property
    def states(self) -> list[_State]:
        return self.state * len(self.url) if len(self.state) == 1 else self.state

    @model_validator(mode="after")
    def _has_a_state_for_each_url(self) -> Self:
        if not self.url or len(self.states) != len(self.url):
            raise ValueError('give at least one "url", and one "state" for each or for all')
        return self


class CloseTabs(Model):
    type: Literal["chrome_close_tabs"] = "chrome_close_tabs"
    urls_to_close: list[Text]


class Visit(Model):
    url: str
    title: str
    visit_time_from_now_in_seconds: float = Field(ge=-1e10, le=1e10)


class History(Model):
    type: Literal["update_browse_history"] = "update_browse_history"
    history: list[Visit]


DrivePath = Annotated[list[Text], BeforeValidator(_listed)]
"""The titles of folders from the top, and then its own."""


class DriveArguments(Model):
    query: str = ""
    """For `delete`, in Drive's own language. With none, everything is deleted."""
    trash: bool = False
    path: DrivePath = Field(default_factory=list)
    url: str = ""


class Drive(Model):
    """A Google Drive step. Its `settings_file` is ignored, since the account is the farm's."""

    model_config = ConfigDict(extra="ignore")

    type: Literal["googledrive"] = "googledrive"
    operation: list[Literal["delete", "mkdirs", "upload"]]
    args: list[DriveArguments]

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if len(self.args) != len(self.operation):
            raise ValueError('"args" must hold an object for each "operation"')
        for operation, arguments in zip(self.operation, self.args, strict=True):
            if operation != "delete" and not arguments.path:
                raise ValueError(f'{operation} needs a "path"')
            if operation == "upload" and not arguments.url:
                raise ValueError('upload needs a "url"')
        return self


class Login(Model):
    model_config = ConfigDict(extra="ignore")

    type: Literal["login"] = "login"
    platform: Literal["googledrive"]


_BrowserStep = OpenTabs | OpenSites | CloseTabs | History | Login
AnyStep = Download | Launch | Execute | Open | Window | Sleep | _BrowserStep | Drive

_BY_TYPE: dict[str, type[Model]] = {
    name: model
    for model in get_args(AnyStep)
    for name in get_args(model.model_fields["type"].annotation)
}


def _step(value: Any) -> Any:
    """Pick the model by hand: a tagged union would put its tag into every error's location."""
    if isinstance(value, Model):
        return value
    if not isinstance(value, dict) or not isinstance(name := value.get("type"), str):
        raise ValueError('a step is an object with a "type"')
    if name not in _BY_TYPE:
        hint = suggest(name, _BY_TYPE) or f"; the types are {', '.join(_BY_TYPE)}"
        raise ValueError(f'unknown step type "{name}"{hint}')
    parameters = value.get("parameters", value)
    if not isinstance(parameters, dict):
        raise ValueError('"parameters" must be an object')
    return _BY_TYPE[name].model_validate({**parameters, "type": name})


Step = Annotated[AnyStep, BeforeValidator(_step)]


def stay_in_desktop(steps: Sequence[Step]) -> bool:
    """Whether none of the steps is one that changes an account or a hosted site."""
    return not any(isinstance(step, Drive | Login | OpenSites) for step in steps)


def urls_in(steps: Sequence[Step], key: str) -> Iterator[tuple[str, str]]:
    """Each file that the steps fetch: the key that names it, and its URL."""
    for number, step in enumerate(steps):
        if isinstance(step, Download):
            for index, file in enumerate(step.files):
                yield f"{key}[{number}].files[{index}].url", file.url
        elif isinstance(step, OpenSites):
            for index, state in enumerate(step.state):
                if isinstance(state, str):
                    yield f"{key}[{number}].state[{index}]", state
        elif isinstance(step, History):
            yield f"{key}[{number}]", HISTORY_URL
        elif isinstance(step, Drive):
            for index, arguments in enumerate(step.args):
                if arguments.url:
                    yield f"{key}[{number}].args[{index}].url", arguments.url
