"""One repository on a forge: who may steer work there, and HIVE's own comments and pull requests."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from urllib.parse import quote

from hive.forges.address import Address
from hive.forges.records import Access, Comment, Event, Issue, Pull, Repository, User
from hive.forges.rest import ForgeError, Rest
from hive.i18n import tr
from hive.settings.load import warn_once

_MARK = "<!-- hive:"
_GITEA_ACTIONS = "gitea-actions"


def marked(topic: str, text: str) -> str:
    """The hidden first line by which HIVE finds, after a crash, what it has written."""
    return f"{_MARK}{topic} -->\n{text}"


def is_marked(text: str | None, topic: str = "") -> bool:
    return (text or "").startswith(f"{_MARK}{topic} -->" if topic else _MARK)


class Forge:
    def __init__(self, address: Address) -> None:
        self.address, self.rest = address, Rest(address)
        self._can_write = cache(self._asked_if_can_write)

    @cached_property
    def default_branch(self) -> str:
        return self.rest.get("", Repository).default_branch

    def can_write(self, user: User | None) -> bool:
        return bool(user and user.login) and self._can_write(user.login if user else "")

    def issue(self, number: int) -> Issue:
        return self.rest.get(f"issues/{number}", Issue)

    def issues_labelled(self, label: str) -> Iterator[Issue]:
        """Gitea ignores a label that it does not have."""
        for issue in self.rest.pages("issues", Issue, state="open", labels=label):
            if not issue.pull_request and issue.has_label(label):
                yield issue

    def labelling(self, number: int, label: str) -> Event | None:
        events = self.rest.pages(
            f"issues/{number}/{'timeline' if self.address.is_gitea else 'events'}", Event
        )
        return max(
            (each for each in events if each.adds_label(label)), key=lambda each: each.id, default=None
        )

    def comments(self, number: int) -> list[Comment]:
        return list(self.rest.pages(f"issues/{number}/comments", Comment))

    def own_comment(self, comments: list[Comment], topic: str) -> Comment | None:
        return next(
            (each for each in comments if is_marked(each.body, topic) and self._may_be_us(each.user)), None
        )

    def comment(self, number: int, topic: str, text: str) -> None:
        """One comment for a topic, however often this is called."""
        body = marked(topic, text)
        if not (earlier := self.own_comment(self.comments(number), topic)):
            self.rest.send("POST", f"issues/{number}/comments", Comment, body=body)
        elif (earlier.body or "").split() != body.split():
            self.rest.send("PATCH", f"issues/comments/{earlier.id}", Comment, body=body)

    def pull(self, number: int) -> Pull:
        return self.rest.get(f"pulls/{number}", Pull)

    def pull_from(self, branch: str, base: str) -> Pull | None:
        """Open or not."""
        if not self.address.is_gitea:
            head = f"{self.address.name.partition('/')[0]}:{branch}"
            return next(self.rest.pages("pulls", Pull, state="all", head=head), None)
        try:
            return self.rest.get(f"pulls/{quote(base, safe='')}/{quote(branch)}", Pull)
        except ForgeError as error:
            if error.status != 404:
                raise
            return None

    def own_open_pull(self, topic: str) -> Pull | None:
        pulls = self.rest.pages("pulls", Pull, state="open")
        return next(
            (each for each in pulls if is_marked(each.body, topic) and self._may_be_us(each.user)), None
        )

    def _may_be_us(self, user: User | None) -> bool:
        """Anyone can copy a mark. A workflow's token writes as a bot, which has no access of its own."""
        if user and (user.type == "Bot" or (self.address.is_gitea and user.login == _GITEA_ACTIONS)):
            return True
        return self.can_write(user) or bool(user and user.login == self._login)

    @cached_property
    def _login(self) -> str | None:
        with suppress(ForgeError):  # a token need not be allowed to read its user
            return self.rest.get("/user", User).login
        return None

    def _asked_if_can_write(self, login: str) -> bool:
        if login.lower() == self.address.name.partition("/")[0].lower():
            return True
        try:
            access = self.rest.get(f"collaborators/{quote(login, safe='')}/permission", Access)
        except ForgeError as error:
            if error.status not in (401, 403, 404):
                raise
            if error.status != 404:
                warn_once(
                    tr(
                        "{site} does not say whether {user} has write access, so their words are left out. "
                        "GitHub tells that to a token with write access, and Gitea to a repository's administrator.",
                        site=self.address.site,
                        user=login,
                    )
                )
            return False
        return access.permission in ("write", "admin", "owner")
