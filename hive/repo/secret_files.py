"""Files that hold secrets. They are listed, but their content is sent only if the user names them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from hive.repo.paths import named_in
from hive.settings.secrets import MIN_LENGTH, WITHHELD, redact
from hive.workspace.git import GitError, git_bytes
from hive.workspace.trees import Tree

_SECRET = re.compile(
    r"(?i)(^|/)(\.env([._-][^/]*)?|[^/]*\.env|\.envrc|\.dev\.vars|\.(npm|pypi|net)rc|\.pgpass|\.htpasswd|\.git-credentials"
    r"|\.dockercfg|id_(rsa|dsa|ecdsa|ed25519)|kubeconfig|\.aws/[^/]*|\.ssh/[^/]*|\.?secrets?|credentials"
    r"|[^/]*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|tfvars|tfstate)"
    r"|([^/]*[._-])?(secrets?|credentials?|service[_-]?account)([._-][^/]*)?\.(json|ya?ml|toml|ini|cfg|txt|properties))$"
)
_A_MODEL_FOR_ONE = re.compile(
    r"(?i)[._-](example|sample|template|dist|schema)\b|\.(py|[cm]?[jt]sx?|go|rs|md)$"
)
_MOST_MASKED = 2000


@dataclass(frozen=True)
class SecretFiles:
    paths: frozenset[str] = frozenset()
    contents: frozenset[str] = frozenset()  # their lines and values, which a command might print

    def hides(self, path: str) -> bool:
        return path in self.paths

    def masked(self, text: str) -> str:
        return redact(text, self.contents, WITHHELD)


@lru_cache(maxsize=4)
def secret_files(tree: Tree, words: str) -> SecretFiles:
    """What also stands in the user's `words`, or in a file that is shown, is no secret."""
    found = [path for path in tree.entries if _SECRET.search(path) and not _A_MODEL_FOR_ONE.search(path)]
    paths = frozenset(found) - set(named_in(words, tree.entries) if found else ())
    contents: dict[str, None] = {}
    for _, text in tree.texts(sorted(paths)):
        for line in map(str.strip, text.splitlines() if "\0" not in text else ()):
            value = re.split(r"\s*[=:]\s*", line, maxsplit=1)[-1].strip("\"',")
            contents |= dict.fromkeys(
                each for each in (line, value) if len(each) >= MIN_LENGTH and each not in words
            )
    masked = list(contents)[:_MOST_MASKED]
    return SecretFiles(paths, frozenset(masked) - _shown_elsewhere(tree, masked, paths))


def _shown_elsewhere(tree: Tree, texts: list[str], hidden: frozenset[str]) -> set[str]:
    if not texts:
        return set()
    with suppress(GitError):  # which is how git says that nothing matched
        found = git_bytes(
            tree.store.folder, "grep", "-FIoz", "-f", "-", tree.sha, stdin="\n".join(texts).encode()
        )
        matches = (line.partition("\0") for line in found.decode(errors="surrogateescape").split("\n"))
        shown = {text for place, _, text in matches if place.partition(":")[2] not in hidden}
        return {text for text in texts if any(text in each for each in shown)}
    return set()
