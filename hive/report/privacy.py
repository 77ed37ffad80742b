"""What a report leaves out, since it is made to be passed on."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hive.builds.store import Build
from hive.recipes.variables import read_variables
from hive.settings.load import load_settings
from hive.settings.paths import hermes_home
from hive.settings.secrets import MIN_LENGTH, WITHHELD, known_secrets, redact

Hide = Callable[[str], str]
_ABSOLUTE = re.compile(r"(?:(?<![\w./~…-])|(?<=file://))/(?!dev/)[\w.@+-]+(?:/[\w.@+-]+)+")


def secret_hider(build: Build) -> Hide:
    """For keys and --env values. A value such as `1` or `test` is everyday text, except after its name."""
    secrets = set(known_secrets(load_settings(), words_too=False))
    for name, stored in read_variables(build.folder).items():
        value = os.environ.get(name, "") if stored is None else stored
        is_distinct = len(value) >= MIN_LENGTH or (len(value) >= 4 and not value.isalpha())
        secrets.add(value if is_distinct or not value else f"{name}={value}")
    return partial(redact, secrets=secrets, mark=WITHHELD)


def path_hider(build: Build, project: str | None) -> Hide:
    """For this machine's paths. One that starts nowhere on it, such as the route /api/users, stays."""
    places = {build.folder: "…", hermes_home(): "…", Path.home(): "~"} | (
        {Path(project): "."} if project else {}
    )
    names = {str(place): name for place, name in places.items() if place.name}
    known = re.compile(
        rf"(?<![\w.])({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})(?![\w-])"
    )

    def shortened(found: re.Match[str]) -> str:
        parts = found[0].split("/")
        if not os.path.lexists("/".join(parts[:3])):
            return found[0]
        return f"…/{parts[-1]}" if parts[3:] else "…"

    return lambda text: _ABSOLUTE.sub(shortened, known.sub(lambda found: names[found[0]], text))
