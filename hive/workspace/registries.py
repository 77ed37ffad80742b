"""What an installer needs from the user's environment to reach their package registries."""

import os
import re
from pathlib import Path

_PASSED = re.compile(
    r"(?i)(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|UV_(DEFAULT_INDEX|INDEX|INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS|NO_INDEX|OFFLINE|NATIVE_TLS|HTTP_\w+)"
    r"|npm_config_(registry|cafile|offline)|GOPROXY"
)
# uv installs Python packages, and does not read pip's variables.
_FROM_PIP = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_FIND_LINKS": "UV_FIND_LINKS",
    "PIP_NO_INDEX": "UV_NO_INDEX",
    "PIP_CERT": "SSL_CERT_FILE",
}
_OUTAGE = re.compile(
    r"error sending request|dns error|Request failed after|HTTP status server error|Could not resolve host"
    r"|ECONNREFUSED|ECONNRESET|ENOTFOUND|ETIMEDOUT|EAI_AGAIN|code E5\d\d|spurious network error"
)


def registry_access() -> tuple[dict[str, str], tuple[Path, ...]]:
    """Variables for the installer, and the certificates and wheel folders that they name."""
    env = {ours: os.environ[pips] for pips, ours in _FROM_PIP.items() if os.environ.get(pips)}
    env |= {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)}
    if "UV_FIND_LINKS" in env:
        places = re.split(r"[,\s]+", env.pop("UV_FIND_LINKS").strip())
        if places := [place for place in places if "://" in place or Path(place).is_dir()]:
            env["UV_FIND_LINKS"] = ",".join(places)
    named = (Path(part.removeprefix("file://")) for value in env.values() for part in value.split(","))
    return env, tuple(path for path in named if path.is_absolute() and path.exists())


def is_outage(output: str) -> bool:
    return bool(_OUTAGE.search(output))
