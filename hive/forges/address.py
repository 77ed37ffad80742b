"""Which forge a repository is on. A token goes only to the forge that the user has named for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from hive.errors import UsageError
from hive.i18n import tr
from hive.settings.hermes import Hermes
from hive.settings.paths import hermes_home
from hive.text import one_line
from hive.workspace.git import GitError, git

_GITHUB = "https://github.com"
_NAME = r"[\w.-]+/[\w.-]+"
_PAGE = re.compile(rf"(https?://[^?#]+/{_NAME})/(issues|pulls?)/(\d{{1,9}})([/?#].*)?")


@dataclass(frozen=True)
class Address:
    site: str
    api: str
    token_variable: str
    token: str = field(repr=False)
    name: str = ""  # owner/repository

    @property
    def url(self) -> str:
        return f"{self.site}/{self.name}"

    @property
    def is_gitea(self) -> bool:
        return self.api.endswith("/api/v1")


def address_of(url: str) -> Address | None:
    """For a repository's page, or any URL that it is cloned by."""
    try:
        parts = urlsplit(url if "://" in url else "ssh://" + url.replace(":", "/", 1))
    except ValueError:
        return None
    name = re.search(rf"({_NAME}?)(\.git)?/?$", parts.path)
    for forge in _forges():
        site = urlsplit(forge.site)
        is_same_port = not parts.scheme.startswith("http") or _port(url) == _port(forge.site)
        if name and parts.hostname == site.hostname and is_same_port:
            return replace(forge, name=name[1])
    return None


def require_address(url: str) -> Address:
    if not (address := address_of(url)):
        raise UsageError(_unknown_forge(url))
    return address


def locate(repository: Path, reference: str | int | None = None, kind: str = "issue") -> tuple[Address, int]:
    """The repository's forge, and the number of the "issue" or "pull" that is meant, if any."""
    text, remotes = str(reference if reference is not None else "0").strip(), _remotes(repository)
    page = _PAGE.fullmatch(text)
    if not (page[2].startswith(kind) if page else re.fullmatch(r"#?\d{1,9}", text)):
        wanted = tr("an issue") if kind == "issue" else tr("a pull request")
        raise UsageError(
            tr("{text!r} is not the number or the URL of {what}.", text=one_line(text), what=wanted)
        )
    known = list(filter(None, map(address_of, remotes)))
    if page:
        named = require_address(page[1])
        if not (known := [each for each in known if each.url.lower() == named.url.lower()]):
            raise UsageError(
                tr("{path} is not a clone of {url}. Name one with --in.", path=repository, url=named.url)
            )
    if not known:
        raise UsageError(
            _unknown_forge(remotes[0])
            if remotes
            else tr("{path} has no remote. Add one with `git remote add origin URL`.", path=repository)
        )
    return known[0], int(page[3] if page else text.lstrip("#"))


def _forges() -> Iterator[Address]:
    variable = Hermes(hermes_home()).variable
    if site := _site("GITEA_URL", variable("GITEA_URL")):
        yield Address(site, f"{site}/api/v1", "GITEA_TOKEN", variable("GITEA_TOKEN"))
    # Actions sets these, on GitHub Enterprise and on Gitea too.
    site = _site("GITHUB_SERVER_URL", variable("GITHUB_SERVER_URL")) or _GITHUB
    api = _site("GITHUB_API_URL", variable("GITHUB_API_URL"))
    name = "GH_TOKEN" if variable("GH_TOKEN") else "GITHUB_TOKEN"
    yield Address(
        site, api or ("https://api.github.com" if site == _GITHUB else f"{site}/api/v3"), name, variable(name)
    )


def _site(name: str, value: str) -> str:
    if value and not re.fullmatch(r"https?://[\w.\[\]:-]+(/[\w./-]*)?", value):
        raise UsageError(tr("{name} must be an address such as https://git.example.com.", name=name))
    return value.rstrip("/")


def _port(url: str) -> str:
    written = re.search(r":(\d+)$", urlsplit(url).netloc)
    return written[1] if written and written[1] not in ("80", "443") else ""


def _remotes(repository: Path) -> list[str]:
    """Their URLs, with origin's first."""
    with suppress(GitError):  # which is how git says that there is none
        lines = git(repository, "config", "--get-regexp", r"^remote\..*\.url$", as_user=True).split("\n")
        return [
            line.partition(" ")[2] for line in sorted(lines, key=lambda line: "remote.origin." not in line)
        ]
    return []


def _unknown_forge(url: str) -> str:
    return tr(
        "{url} is on no forge that HIVE knows. For Gitea, set GITEA_URL and GITEA_TOKEN; for GitHub Enterprise, "
        "GITHUB_SERVER_URL and GITHUB_TOKEN.",
        url=one_line(re.sub(r"//[^/]*@", "//", url), 200),
    )
