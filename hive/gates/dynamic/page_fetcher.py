"""Runs in the sandbox, on the standard library alone: fetches a page's own scripts, styles, modules and images."""

import json
import re
import sys
from html.parser import HTMLParser
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import quote, urldefrag, urljoin, urlsplit

_MOST_REQUESTS = 200
_MOST_BYTES = 5_000_000
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
# Only at the start of a line, since elsewhere the same words may be a string or a comment.
_IMPORT = re.compile(r"""^\s*(?:import|export)\s*(?:[\w\s{},*$]+from\s*)?["'](\.{0,2}/[^"'\n]+)["']""", re.M)
_STYLE_IMPORT = re.compile(r"""@import\s+(?:url\(\s*)?["']?([^"')\s;]+)""")

Link = tuple[str, str]  # an address, and the kind of thing that is expected there


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[Link] = []
        self.base = ""
        self._inline = ""
        self._unused = 0  # the depth of elements whose content a browser does not load

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: (value or "").strip() for name, value in attrs}
        self._unused += tag in ("template", "noscript")
        self._inline = "stylesheet" if tag == "style" else "script" if given.get("type") == "module" else ""
        if self._unused:
            return
        if tag == "base":
            self.base = given.get("href", "")
        elif tag in ("script", "img") and given.get("src"):
            self.found.append((given["src"], "script" if tag == "script" else "image"))
        elif tag == "link" and given.get("href"):
            kinds = {"stylesheet": "stylesheet", "modulepreload": "script"}
            self.found += [
                (given["href"], kinds[each]) for each in given.get("rel", "").split() if each in kinds
            ]

    def handle_endtag(self, tag: str) -> None:
        self._inline = ""
        self._unused -= bool(self._unused) and tag in ("template", "noscript")

    def handle_data(self, data: str) -> None:
        self.found += _links(data, self._inline)


def _links(text: str, kind: str) -> list[Link]:
    if kind == "document":
        parser = _Links()
        parser.feed(text)
        return [(urljoin(parser.base, link) if parser.base else link, each) for link, each in parser.found]
    pattern = {"script": _IMPORT, "stylesheet": _STYLE_IMPORT}.get(kind)
    return [(link, kind) for link in pattern.findall(_COMMENT.sub("", text))] if pattern else []


def fetch_page(page: str) -> list[dict[str, object]]:
    home, waiting = urlsplit(page), [(page, "document")]
    requests: dict[str, dict[str, object]] = {}
    while waiting and len(requests) < _MOST_REQUESTS:
        url, kind = waiting.pop(0)
        if url in requests or not (parts := urlsplit(url)).scheme.startswith("http"):
            continue
        request = requests[url] = {"url": url, "kind": kind}
        if parts.netloc.replace("localhost", "127.0.0.1") != home.netloc.replace("localhost", "127.0.0.1"):
            request["problem"] = "not fetched"
            continue
        connection = HTTPConnection(home.netloc, timeout=10)
        try:
            path = quote(f"{parts.path or '/'}?{parts.query}".removesuffix("?"), safe="%/?&=:@+,;")
            connection.request("GET", path, headers={"Accept": "text/html" if kind == "document" else "*/*"})
            response = connection.getresponse()
            text = response.read(_MOST_BYTES).decode(errors="replace")
        except (OSError, HTTPException) as error:
            request["problem"] = str(error) or type(error).__name__
            continue
        finally:
            connection.close()
        if not response.reason.startswith("Outdated"):  # Vite is still bundling the dependencies
            request |= {"status": response.status, "media": response.getheader("Content-Type", "")}
        if response.status < 400:
            moved = response.getheader("Location") if response.status >= 300 else None
            links = [(moved, kind)] if moved else _links(text, kind)
            waiting += [(urldefrag(urljoin(url, link)).url, each) for link, each in links]
    return list(requests.values())


if __name__ == "__main__":
    Path(sys.argv[2], "page.json").write_text(
        json.dumps({"requests": fetch_page(sys.argv[1])}), encoding="utf-8"
    )
