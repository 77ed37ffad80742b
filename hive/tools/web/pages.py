"""Fetching a page from a URL that a model chose, and reading it."""

import asyncio
import ssl
from dataclasses import dataclass
from functools import cache

import httpx2

from hive.runtime.errors import ToolError
from hive.settings.install import require_extra
from hive.text import one_line, printable
from hive.tools.web.addresses import resolve

MAX_CHARS = 4000
MAX_BYTES = 2_000_000
MAX_REDIRECTS = 5
DEADLINE_SECONDS = 20.0
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; HIVE)", "Accept-Encoding": "gzip"}


class Unreachable(ToolError):
    """The URL is allowed, but gave no readable page."""


@dataclass(frozen=True)
class Page:
    title: str
    text: str

    @property
    def excerpt(self) -> str:
        note = "\n[The rest is left out.]"
        return self.text if len(self.text) <= MAX_CHARS else self.text[: MAX_CHARS - len(note)] + note


async def fetch_page(url: str, *, allow_private: bool, markdown: bool = False) -> Page:
    require_extra("web", "trafilatura")
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            response = await _follow(httpx2.URL(url.strip()), allow_private)
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise ToolError(f"That is not a valid URL: {error}.") from None
    except TimeoutError:
        raise Unreachable(f"The page did not arrive within {DEADLINE_SECONDS:g} seconds.") from None
    except httpx2.HTTPError as error:
        raise Unreachable(f"The page could not be fetched: {error or type(error).__name__}") from None
    return await asyncio.to_thread(_read, response, markdown)


async def _follow(url: httpx2.URL, allow_private: bool) -> httpx2.Response:
    for _ in range(MAX_REDIRECTS + 1):
        if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
            raise ToolError("Give a full URL that starts with http:// or https://.")
        *preferred, last = await resolve(url.raw_host.decode(), allow_private=allow_private)
        for address in preferred[:3]:
            try:
                response = await _get(url, address)
                break
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        else:
            response = await _get(url, last)
        if not response.has_redirect_location:
            return response
        url = url.join(response.headers["location"])
    raise Unreachable(f"The page redirects more than {MAX_REDIRECTS} times.")


async def _get(url: httpx2.URL, address: str) -> httpx2.Response:
    """Ask the checked address, while the Host header and the certificate check use the name."""
    # A proxy would look the name up again, so the environment's is not used.
    async with (
        httpx2.AsyncClient(
            verify=_certificates(), trust_env=False, timeout=httpx2.Timeout(None, connect=5)
        ) as client,
        client.stream(
            "GET",
            url.copy_with(host=address),
            headers={**_HEADERS, "Host": url.netloc.decode()},
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as response,
    ):
        if response.has_redirect_location:
            return response
        if not response.is_success:
            raise Unreachable(f"The server answered {response.status_code}.")
        if response.headers.get("content-encoding", "gzip").lower() not in ("gzip", "identity"):
            raise Unreachable("The server used a compression that was not asked for.")
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk[: MAX_BYTES - len(body)]
            if len(body) == MAX_BYTES:
                break
        kind = response.headers.get("content-type", "text/html")
        return httpx2.Response(200, headers={b"content-type": kind.encode()}, content=bytes(body))


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _read(response: httpx2.Response, markdown: bool) -> Page:
    import trafilatura

    kind = response.headers["content-type"].partition(";")[0].strip().lower()
    if "html" not in kind:
        if not kind.startswith("text/") and not kind.endswith(("json", "xml", "yaml", "javascript")):
            raise Unreachable(f"That is not a text page, but {one_line(kind)}.")
        return Page("", printable(response.text))
    html = response.text if response.charset_encoding else response.content
    text = trafilatura.extract(html, output_format="markdown" if markdown else "txt", include_links=markdown)
    tree = trafilatura.load_html(html)
    title = tree.findtext(".//title") if tree is not None else ""
    text = printable(text or trafilatura.html2txt(html))
    return Page(one_line(title or "", 200), text or "(no readable text)")
