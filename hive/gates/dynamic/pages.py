"""Looking at a served page, in a browser where there is one, and judging what was seen."""

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from hive.i18n import english
from hive.recipes import browsers
from hive.recipes.checkouts import PYTHON, Checkout
from hive.text import one_line
from hive.workspace.sandbox import Policy, Sandbox, toolchain_paths

_SCRIPTS = Path(__file__).parent.resolve()
_SECONDS = 80
_BEGIN = ': >"$PAGE_REPORT/begun"; '
_IN_BROWSER = '"$PYTHON" -I "$PAGE_SCRIPTS/page_browser.py" "$URL" "$PAGE_REPORT" "$PLAYWRIGHT_FOLDERS"; '
_FETCH = (
    '[ -f "$PAGE_REPORT/page.json" ] || "$PYTHON" -I "$PAGE_SCRIPTS/page_fetcher.py" "$URL" "$PAGE_REPORT"'
)
_ICON = re.compile(r"favicon|apple-touch-icon")
_CALLS = ("fetch", "xhr", "eventsource")
_NOT_LOGGED_IN = (401, 403)


class _Request(msgspec.Struct):
    url: str
    kind: str
    status: int = 0
    media: str = ""
    problem: str = ""  # why there was no answer


class _Report(msgspec.Struct):
    requests: list[_Request]
    errors: list[str] = msgspec.field(default_factory=list)
    text: str = ""
    in_browser: bool = False


@dataclass
class Page:
    faults: list[str] = field(default_factory=list)
    unguarded: list[str] = field(default_factory=list)
    screenshot: bytes = b""


def ready_to_look(checkout: Checkout) -> Checkout:
    """In the result, the shell line $LOOK looks at the page at $URL."""
    folders = browsers.playwright_folders() if browsers.VARIABLE in checkout.env else []
    policy = checkout.policy
    policy = replace(
        policy, readable=(*policy.readable, _SCRIPTS, *folders), seconds=policy.seconds + _SECONDS
    )
    return replace(checkout, policy=policy).with_variables(
        LOOK=_BEGIN + (_IN_BROWSER if folders else "") + _FETCH,
        PAGE_SCRIPTS=str(_SCRIPTS),
        PAGE_REPORT=tempfile.mkdtemp(dir=checkout.scratch),
        PLAYWRIGHT_FOLDERS=os.pathsep.join(map(str, folders)),
    )


def browser_obstacle(browser: str, sandbox: Sandbox, memory_mb: int) -> str:
    """Why this browser cannot open even an empty page in the sandbox. Empty if it can."""
    folders = browsers.playwright_folders()
    readable = (_SCRIPTS, *folders, *toolchain_paths(PYTHON), *browsers.browser_paths(browser))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        env = dict.fromkeys(("HOME", "TMPDIR", "PAGE_REPORT"), str(folder))
        env |= {"PATH": os.defpath, "PYTHON": PYTHON, "URL": "about:blank", browsers.VARIABLE: browser}
        env |= {"PAGE_SCRIPTS": str(_SCRIPTS), "PLAYWRIGHT_FOLDERS": os.pathsep.join(map(str, folders))}
        policy = Policy(writable=(folder,), readable=readable, seconds=_SECONDS, memory_mb=memory_mb)
        done = sandbox.run(["/bin/sh", "-c", _IN_BROWSER], cwd=folder, env=env, policy=policy)
        if (folder / "page.png").exists():
            return ""
        said = (folder / "obstacle").read_text(encoding="utf-8") if (folder / "obstacle").exists() else ""
        return one_line(said or done.output or f"exit status {done.code}", 300)


def page_seen(checkout: Checkout, url: str, server_output: str) -> Page | None:
    """What $LOOK found. None if it never ran, as for an address that gives no HTML."""

    def read(name: str) -> bytes:
        path = Path(checkout.env["PAGE_REPORT"], name)
        return path.read_bytes() if checkout.holds(path) else b""

    if not checkout.holds(Path(checkout.env["PAGE_REPORT"], "begun")):
        return None
    report = None
    with suppress(msgspec.DecodeError):
        report = msgspec.json.decode(read("page.json"), type=_Report)
    if not report:
        return Page(unguarded=[english("The page {url} answered, but could not be looked at.", url=url)])
    page = _judged(report, url, lacks_back_end="ECONNREFUSED" in server_output)
    if not report.in_browser:
        page.unguarded.append(_no_browser(checkout, url, read("obstacle").decode(errors="replace")))
    # A value that the user passed must not reach the report as a picture.
    if checkout.masked(report.text) == report.text:
        page.screenshot = read("page.png")
    return page


def _judged(report: _Report, url: str, *, lacks_back_end: bool) -> Page:
    page, unreached = Page(), list[_Request]()
    for request in report.requests:
        if not (problem := _problem(request)):
            continue
        # A development server passes calls on to a back end, which this command may not have started.
        is_passed_on = lacks_back_end and request.kind in _CALLS and request.status >= 500
        if is_passed_on or _server(request.url) != _server(url):
            unreached.append(request)
        else:
            page.faults.append(f"The {request.kind} request for {request.url} {problem}.")
    may_follow = any(request.kind in ("script", *_CALLS) for request in unreached)
    for error in report.errors:
        if may_follow and not (error.startswith("SyntaxError") and "JSON" not in error):
            page.unguarded.append(
                english(
                    "A script error at {url} may be due to what is out of reach: {error}",
                    url=url,
                    error=one_line(error.partition("\n")[0], 120),
                )
            )
        else:
            page.faults.append(f"Script error: {error}")
    if unreached:
        places = dict.fromkeys(request.url.partition("?")[0] for request in unreached)
        page.unguarded[:] = [
            english(
                "The page {url} was tried without {places}.", url=url, places=", ".join(list(places)[:3])
            ),
            *page.unguarded[:1],
        ]
    page.faults = list(dict.fromkeys(page.faults))
    return page


def _problem(request: _Request) -> str:
    is_icon = request.kind in ("image", "other") and _ICON.search(request.url)
    if (
        is_icon
        or not request.url.startswith("http")
        or (request.kind in _CALLS and request.status in _NOT_LOGGED_IN)
    ):
        return ""
    if request.problem:
        return f"failed: {request.problem}"
    if request.status >= 400:
        return f"gave {request.status}"
    # Many servers answer any unknown path with the front page.
    is_front_page = request.status == 200 and request.media.startswith("text/html")
    return "gave an HTML page" if is_front_page and request.kind in ("script", "stylesheet", "image") else ""


def _server(url: str) -> str:
    return urlsplit(url).netloc.replace("localhost", "127.0.0.1")


def _no_browser(checkout: Checkout, url: str, obstacle: str) -> str:
    if browsers.VARIABLE not in checkout.env:
        why = english("no Chromium was found")
    elif not checkout.env["PLAYWRIGHT_FOLDERS"]:
        why = english("HIVE's browser extra is not installed")
    else:
        why = english("Chromium did not start: {error}", error=one_line(checkout.tidy(obstacle), 120))
    return english(
        "The page {url} was not tried in a browser ({why}). Only its files were fetched.", url=url, why=why
    )
