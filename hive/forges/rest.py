"""Calls to a forge's REST API: pages, rate limits, and errors with their remedy."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any, TypeVar

import httpx2
import msgspec

from hive.errors import Stopped
from hive.forges.address import Address
from hive.i18n import tr
from hive.settings.load import warn_once
from hive.storage.faults import fault_point
from hive.text import one_line

T = TypeVar("T")
_TRIES, _SECONDS, _LONGEST_WAIT, _MOST_PAGES = 4, 30, 120, 200


class ForgeError(Stopped):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status  # 0 for an outage or a rate limit, which pass


class Rest:
    def __init__(self, address: Address) -> None:
        self._address, self._headers = address, {"Accept": "application/json", "User-Agent": "hive"}
        if address.token and not (address.token.isascii() and address.token.isprintable()):
            raise ForgeError(tr("{name} is not a token. Copy it again.", name=address.token_variable), 401)
        if address.token:
            self._headers["Authorization"] = f"Bearer {address.token}"
        if not address.is_gitea:
            self._headers |= {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

    def get(self, path: str, kind: type[T]) -> T:
        return self._decoded(self.call("GET", path), kind)

    def send(self, method: str, path: str, kind: type[T], **body: str) -> T:
        fault_point("forge.before")
        response = self.call(method, path, json=body)
        fault_point("forge.after")
        return self._decoded(response, kind)

    def pages(self, path: str, kind: type[T], member: str = "", **query: str) -> Iterator[T]:
        """Some of Gitea's lists name no next page, and some ignore the page's number."""
        size, last = {"limit": 50} if self._address.is_gitea else {"per_page": 100}, None
        for page in range(1, _MOST_PAGES + 1):
            response = self.call("GET", path, params={**query, **size, "page": page})
            items = self._decoded(response, list[kind] | None, member)  # type: ignore[valid-type, arg-type]
            if not items or items == last:
                return
            yield from (last := items)
            if not (self._address.is_gitea or "next" in response.links):
                return
        raise ForgeError(
            tr("{path} has more than {count} pages, too many to read.", path=path, count=_MOST_PAGES)
        )

    def call(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """A path that does not start with a slash is the repository's. A write that may have arrived is not repeated."""
        path = path if path.startswith("/") else f"/repos/{self._address.name}/{path}".rstrip("/")
        for tries in count(1):
            try:
                response = httpx2.request(
                    method,
                    self._address.api + path,
                    headers=self._headers,
                    timeout=_SECONDS,
                    follow_redirects=method == "GET",  # the token is not sent on to another host
                    **options,
                )
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                response, trouble = None, str(error) or type(error).__name__
            if response is not None and (wait := _rate_limit(response)) is not None:
                self._wait(wait, gives_up=tries >= _TRIES)
            elif response is not None and response.status_code < 500:
                break
            elif method == "GET" and tries < _TRIES:
                time.sleep(0.25 * 2**tries)
            else:
                why = one_line(trouble if response is None else f"HTTP {response.status_code}", 200)
                raise ForgeError(
                    tr("{site} does not answer ({why}). Try again later.", site=self._address.site, why=why)
                )
        assert response is not None
        if not response.is_success:
            raise ForgeError(self._refusal(response, method, path), response.status_code)
        return response

    def _wait(self, seconds: float, *, gives_up: bool) -> None:
        site = self._address.site
        if gives_up or seconds > _LONGEST_WAIT:
            then = time.strftime("%H:%M", time.localtime(time.time() + seconds + 60))
            raise ForgeError(tr("{site} is limiting requests. Try again after {time}.", site=site, time=then))
        warn_once(
            tr("{server} is limiting requests. Waiting {seconds} s.", server=site, seconds=f"{seconds:.0f}")
        )
        time.sleep(seconds)

    def _decoded(self, response: httpx2.Response, kind: type[T], member: str = "") -> T:
        try:
            return msgspec.convert(response.json()[member] if member else response.json(), kind)
        except (ValueError, LookupError, TypeError, msgspec.ValidationError):
            raise ForgeError(
                tr("{api} does not answer as GitHub or Gitea does. Check the address.", api=self._address.api)
            ) from None

    def _refusal(self, response: httpx2.Response, method: str, path: str) -> str:
        address, said = self._address, response.reason_phrase
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            said = f"{response.json()['message']} {response.json().get('errors') or ''}"
        if needs := response.headers.get("x-accepted-github-permissions"):
            said += f"; {needs}"
        said = one_line(said.replace(address.token, "[token]") if address.token else said, 300)
        if response.status_code in (401, 403) and not address.token:
            cause = tr("{site} needs a token. Set {name}.", site=address.site, name=address.token_variable)
        elif response.status_code == 401:
            cause = tr(
                "{site} refused the token. Check {name}.", site=address.site, name=address.token_variable
            )
        elif response.status_code == 403:
            cause = tr(
                "{name} may not do that. {scopes}", name=address.token_variable, scopes=scopes(address)
            )
        elif response.status_code == 404:
            cause = tr(
                "That is not on {site}, or {name} may not see it.",
                site=address.site,
                name=address.token_variable,
            )
        else:
            cause = tr("{site} refused the request.", site=address.site)
        return f"{cause} ({method} {path}: {said})"


def scopes(address: Address) -> str:
    if address.is_gitea:
        return tr("The token needs the scopes write:repository and write:issue.")
    return tr(
        "The token needs to write contents, issues, pull requests and statuses, and to read checks and actions."
    )


def _rate_limit(response: httpx2.Response) -> float | None:
    """The seconds to wait, if the request was turned away for coming too soon."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    with suppress(KeyError, ValueError):
        return max(float(headers["retry-after"]), 0)
    with suppress(KeyError, ValueError):
        if headers["x-ratelimit-remaining"] == "0":
            return max(float(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    return 60 if response.status_code == 429 or "rate limit" in response.text.lower() else None
