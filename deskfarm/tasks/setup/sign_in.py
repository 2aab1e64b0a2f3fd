"""The `login` step: Chrome is left in Google Drive, signed in to the operator's account."""

import json
import time

from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks.setup.accounts import GoogleAccount
from deskfarm.tasks.setup.browser import Browser

DRIVE_URL = "https://drive.google.com/drive/my-drive"
ACCOUNTS_ORIGIN = "https://accounts.google.com"
SECONDS = 120

_BUTTONS = {"email": "#identifierNext button", "password": "#passwordNext button"}
"""For each type of input, what sends it."""

# Where the page stands: in Drive, at the type of input that Google asks for, or elsewhere.
_LOOK = """((drive, accounts, buttons) => {
    if (document.readyState !== "complete") return "a page that is still loading";
    if (location.href.startsWith(drive)) return "drive";
    const shows = (selector) => document.querySelector(selector)?.checkVisibility();
    const asks = (type) => shows(`input[type=${type}]`) && shows(buttons[type]);
    const asked = location.origin === accounts && Object.keys(buttons).find(asks);
    return asked || location.origin + location.pathname;
})"""
_FILL = """((accounts, type, text, button) => {
    if (location.origin !== accounts) return;
    const input = document.querySelector(`input[type=${type}]`);
    input.focus();
    input.select();
    document.execCommand("insertText", false, text);
    document.querySelector(button).click();
})"""


def to_drive(browser: Browser, account: GoogleAccount, cancel_token: CancelToken) -> None:
    """Raises `OSError`. Each answer is given once, since repeating a wrong one locks an account."""
    answers = {"email": account.email, "password": account.password.get_secret_value()}
    look = _applied(_LOOK, DRIVE_URL.rpartition("/")[0], ACCOUNTS_ORIGIN, _BUTTONS)
    deadline = time.monotonic() + SECONDS
    with browser.page(DRIVE_URL) as page:
        while (place := page.evaluate(look)) != "drive":
            if place in answers:
                answer = answers.pop(place)
                page.evaluate(_applied(_FILL, ACCOUNTS_ORIGIN, place, answer, _BUTTONS[place]))
            if time.monotonic() > deadline:
                where = f"the question for the {place}" if place in _BUTTONS else place
                raise TimeoutError(f"after {SECONDS} s it was at {where}")
            cancel_token.sleep(0.2)


def _applied(function: str, *arguments: object) -> str:
    return f"{function}(...{json.dumps(arguments)})"
