"""Finding a JDK that can compile for the release that a project asks for, and the Maven that it pins."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from hive.recipes.ecosystems.maven.poms import plugins, resolved, texts
from hive.recipes.folders import Folder
from hive.recipes.recipe import Part
from hive.recipes.tools import conda_program

RECENT_MAVEN = "3.9.11"
_PROPERTIES = ("maven.compiler.release", "maven.compiler.source", "maven.compiler.target", "java.version")
_LAST_TO_COMPILE = {5: 8, 6: 11, 7: 19}
_LONG_TERM = (8, 11, 17, 21, 25)
_INSTALLED_IN = (
    ("/usr/lib/jvm", "*"),
    ("/Library/Java/JavaVirtualMachines", "*/Contents/Home"),
    ("~/.sdkman/candidates/java", "*"),
)


def java_home() -> Path | None:
    """The JDK that the user's own `mvn` runs on."""
    homes = [Path(given) for given in [os.environ.get("JAVA_HOME")] if given] + list(_on_path())
    return next((home.resolve() for home in homes if _version(home)), None)


def with_jdk(part: Part, poms: dict[str, Element]) -> Part:
    """Where no JDK fits, the usual one stays, and its compiler names the release that it lacks."""
    releases, usual = list(_releases(poms)), java_home()
    lowest = max(releases, default=0)
    highest = max(lowest, min((_LAST_TO_COMPILE.get(each, 999) for each in releases), default=999))
    others = (home for root, pattern in _INSTALLED_IN for home in Path(root).expanduser().glob(pattern))
    homes = [*filter(None, [usual]), *sorted(others, key=_version)]
    home = next((each.resolve() for each in homes if max(lowest, 1) <= _version(each) <= highest), None)
    if not home and usual and conda_program():
        release = next((each for each in _LONG_TERM if lowest <= each <= highest), lowest)
        environment = part.environment | {"JAVA_HOME": ""}
        return replace(part, tools=(f"conda:openjdk={release}",), environment=environment)
    if not (home := home or usual) or (home == usual and home in _on_path()):
        return part
    variables = {"JAVA_HOME": str(home), "PATH": f"{home}/bin:{part.environment['PATH']}"}
    return replace(part, requires=("mvn", f"{home}/bin/javac"), environment=part.environment | variables)


def wrapper_version(folder: Folder) -> str:
    text = folder.text(".mvn/wrapper/maven-wrapper.properties")
    found = re.search(r"^distributionUrl.*/apache-maven-(\d[\w.-]*)-bin\.", text, re.MULTILINE)
    return found[1] if found else ""


def fetching_maven(version: str) -> str:
    """The installed Maven fetches the other one, and so through the user's mirror."""
    name = f"apache-maven-{version}"
    archive = f'"$DOWNLOADS/maven/org/apache/maven/apache-maven/{version}/{name}-bin.tar.gz"'
    return (
        f'cd "$TMPDIR" && {{ [ -f {archive} ] || mvn -B -q org.apache.maven.plugins:maven-dependency-plugin:3.6.1:get '
        f"-Dtransitive=false -Dartifact=org.apache.maven:apache-maven:{version}:tar.gz:bin; }} && "
        f'tar -xzf {archive} && mv {name} "$INSTALLED"'
    )


def _on_path() -> list[Path]:
    return [Path(found).resolve().parents[1] for found in [shutil.which("javac")] if found]


def _version(home: Path) -> int:
    """0 for a folder that is no JDK."""
    with suppress(OSError):
        found = re.search(r'^JAVA_VERSION="(?:1\.)?(\d+)', (home / "release").read_text(), re.MULTILINE)
        return int(found[1]) if found and (home / "bin/javac").exists() else 0
    return 0


def _releases(poms: dict[str, Element]) -> Iterator[int]:
    """Outside profiles, which as a rule adapt to the JDK that is there."""
    for pom in poms.values():
        given = [each.text or "" for each in pom.iterfind("properties/*") if each.tag in _PROPERTIES]
        for plugin in plugins(pom, "maven-compiler-plugin", "build//plugin"):
            given += texts(plugin, "configuration/release") or texts(plugin, "configuration/source")
        for text in given:
            if found := re.fullmatch(r"(?:1\.)?(\d{1,2})", resolved(text, pom, poms["."])):
                yield int(found[1])
