"""Runs in the sandbox: opens a page in Chromium, and writes down what it asked for and what went wrong."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.sync_api import Request, Response

_LOAD_MS = 25_000
_QUIET_MS = 3_000  # a page that polls is never quiet


def open_page(url: str, folder: Path) -> None:
    from playwright.sync_api import Error, sync_playwright

    requests: list[dict[str, object]] = []
    errors: list[str] = []

    def answered(response: "Response") -> None:
        # Vite answers so while it bundles the dependencies, and then has the page reloaded.
        if not response.status_text.startswith("Outdated"):
            kind, media = response.request.resource_type, response.headers.get("content-type", "")
            requests.append({"url": response.url, "kind": kind, "status": response.status, "media": media})

    def failed(request: "Request") -> None:
        if "ERR_ABORTED" not in (request.failure or ""):
            requests.append(
                {"url": request.url, "kind": request.resource_type, "problem": request.failure or ""}
            )

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=os.environ["CHROME_BIN"],
            args=["--disable-gpu", "--disable-quic"],
            timeout=_LOAD_MS,
        )
        page, text = browser.new_page(viewport={"width": 1280, "height": 800}), ""
        page.on("response", answered)
        page.on("requestfailed", failed)
        page.on("pageerror", lambda error: errors.append(_describe(error.name, error.message, error.stack)))
        try:
            page.goto(url, timeout=_LOAD_MS)
        except Error as error:
            if "net::ERR_" not in error.message:  # which is among the failed requests
                errors.append(f"The page did not finish loading: {error.message.splitlines()[0]}")
        else:
            with suppress(Error):
                page.wait_for_load_state("networkidle", timeout=_QUIET_MS)
            with suppress(Error):
                text = page.inner_text("html", timeout=_QUIET_MS)
                page.screenshot(path=folder / "page.png", timeout=_LOAD_MS / 2)
        report = {"requests": requests, "errors": errors, "text": text, "in_browser": True}
        (folder / "page.json").write_text(json.dumps(report), encoding="utf-8")
        browser.close()


def _describe(name: str | None, message: str, stack: str | None) -> str:
    return stack if stack and message in stack else f"{name or 'Error'}: {message}"


if __name__ == "__main__":
    sys.path += sys.argv[3].split(os.pathsep)
    try:
        open_page(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:  # whatever stops the browser, the page can still be fetched
        Path(sys.argv[2], "obstacle").write_text(str(error), encoding="utf-8")
