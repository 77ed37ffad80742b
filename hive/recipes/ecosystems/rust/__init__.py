"""Rust: Cargo packages and workspaces."""

import posixpath
import re
import shlex
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from hive.recipes import ci
from hive.recipes.cases import Case
from hive.recipes.ecosystems.base import RECORD, Ecosystem, RawRun
from hive.recipes.ecosystems.rust import report
from hive.recipes.ecosystems.rust.crates import Crate, crate_of, crates
from hive.recipes.ecosystems.rust.toolchain import rustup_home, with_toolchain
from hive.recipes.folders import Folder, strings, table
from hive.recipes.recipe import Check, Part
from hive.recipes.registries import cargo_files

_TEST = f"{RECORD} cargo test --no-fail-fast --message-format=json-render-diagnostics"
_TEST_PATTERN = (
    r"#\[(?:\w+::)*(?:test|rstest)\b[^\]]*\]\s*(?:(?:#\[.*\]|//.*)\s*)*(?:pub +)?(?:async +)?fn (\w+)"
)
_HAS_TESTS = re.compile(rf"{_TEST_PATTERN}|//[/!] *```")
# The sources decide where Cargo looks for what it has fetched, so the offline commands need them too.
_SOURCES = 'mkdir -p "$CARGO_HOME" && { [ ! -f ~/cargo.toml ] || cp ~/cargo.toml "$CARGO_HOME/config.toml"; }'
# From standard input, rustfmt leaves the file's modules alone.
_FORMAT = (
    'for file; do (cd "$(dirname "$file")" && rustfmt --edition {edition}) <"$file" >"$TMPDIR/formatted" '
    '&& [ -s "$TMPDIR/formatted" ] && cat "$TMPDIR/formatted" >"$file"; done; true'
)
_CLIPPY_FILES = ("clippy.toml", ".clippy.toml")
_CLIPPY_TARGETS = ("--all-targets", "--tests", "--examples", "--bins", "--lib")
_DEVELOPMENT = re.compile(
    r"(assert_(cmd|fs|matches)|criterion|insta|mockall|pretty_assertions|proptest|quickcheck|rstest|serde_test"
    r"|serial_test|test-case|trybuild|wiremock)(@.*)?"
)
_FEW_TEST_FILES = 8


class Rust(Ecosystem):
    markers = ("Cargo.toml",)
    suffixes = (".rs",)
    package_format = "crate or crate@version, and crate/feature to turn on a feature of one that is listed"
    defaults = Part(
        ecosystem="rust",
        requires=("cargo", "cc"),
        manifests=("Cargo.toml",),
        environment={
            "PATH": "$PATH:$PART/target/debug",
            "CARGO_HOME": "$DOWNLOADS/cargo",
            "CARGO_TARGET_DIR": "$PART/target",
            "CARGO_NET_OFFLINE": "true",
            "CARGO_TERM_COLOR": "never",
            "CARGO_TERM_QUIET": "false",
            "CARGO_TERM_VERBOSE": "false",
        },
        install_environment={"CARGO_NET_OFFLINE": "false"},
        # Tests and users look for programs in target/, so the build cache is kept there.
        setup=(_SOURCES, "cargo fetch && mkdir -p target"),
        outputs=("/target/", "/Cargo.lock"),
        build="cargo build --bins",
        test=_TEST,
        test_some=f'{_TEST} "$@"',
        list_tests=f"{_TEST} -- --list",
        report_format="cargo",
        lock="cargo update --workspace",
        lock_files=("/Cargo.lock",),
        test_files=("**/tests/**/*.rs",),
        inline_tests=("*.rs",),
        test_pattern=_TEST_PATTERN,
        test_example="tests/{name}.rs",
        canary='#[test]\nfn {name}() {\n    panic!("{name}");\n}\n',
        source_files=("*.rs",),
        runner_files=(".cargo/", "rust-toolchain", "rust-toolchain.toml"),
        check_files=(*_CLIPPY_FILES, "rustfmt.toml", ".rustfmt.toml"),
        generated=("/target/",),
        advice="A new Rust test file lies directly in the tests/ folder of its package, and reaches only the "
        "library's public items.",
    )

    def detect(self, folder: Folder) -> list[Part]:
        if not (members := crates(folder)):
            return []
        features, source = _features(folder)
        is_narrowed = "default-members" in table(folder.toml("Cargo.toml"), "workspace") and not any(
            {"--workspace", "--all"} & set(words) for words, _ in _calls(folder, "test", "nextest")
        )
        scope = ["--workspace"] if [each.path for each in members] != ["."] and not is_narrowed else []
        left_out = (ci.option_values(words, "--exclude") for words, _ in _calls(folder, "test", "nextest"))
        names = {crate.package.get("name") for crate in members}
        scope += [f"--exclude={name}" for name in next(left_out, []) if scope and name in names]
        # A run of one package would refuse the features of another.
        ways = [] if is_narrowed or not features else [([*scope, *features], source)]
        ways += [(scope, ""), *([([], "")] if scope and members[0].path == "." else [])]
        parts = [self._part(folder, members, options, where) for options, where in ways]
        by_toolchain = zip(*(with_toolchain(folder, part) for part in parts), strict=True)
        return [part for each in by_toolchain for part in each]

    def covers(self, parent: Folder, child: Folder) -> bool:
        """Below a workspace, Cargo refuses a package that is no member, unless it is excluded or has its own."""
        inner, manifest = child.path[len(parent.path) :].strip("/"), parent.toml("Cargo.toml")
        excluded = (posixpath.normpath(each) for each in strings(table(manifest, "workspace").get("exclude")))
        is_apart = "workspace" in child.toml("Cargo.toml") or any(
            f"{inner}/".startswith(f"{each}/") for each in excluded
        )
        return "workspace" in manifest and not is_apart

    def host_variables(self) -> dict[str, str]:
        home = rustup_home()
        return {"RUSTUP_HOME": str(home), "RUSTUP_AUTO_INSTALL": "0"} if home.is_dir() else {}

    def installer_files(self) -> dict[str, str]:
        return cargo_files()

    def read_report(self, run: RawRun) -> list[Case]:
        if run.part.report_format != "cargo" or not run.reports:
            return super().read_report(run)
        text = run.reports[0].read_text("utf-8", "replace")
        return report.read(run.folder, text, listing=run.listing, succeeded=run.succeeded)

    def selection(self, folder: Folder, files: Sequence[str]) -> list[list[str]]:
        """A run for each target, so that one which does not compile stops no other."""
        members = {crate.path for crate in crates(folder)}
        runs = defaultdict[tuple[str, ...], list[str]](list)
        for file in files:
            if (crate := crate_of(folder, file)) and crate.path in members:
                for options, name in crate.runs_for(file):
                    runs[options].append(name)
        return [[*options, *(["--", *names] if all(names) else [])] for options, names in runs.items()]

    def companions(self, folder: Folder, source: str) -> list[str]:
        crate, module = crate_of(folder, source), re.sub(r"(/(mod|lib|main))?\.rs$", "", source)
        near = [path for path in (source, f"{module}/tests.rs") if _HAS_TESTS.search(folder.text(path))]
        # Integration tests reach a module through the crate's root, and so need not name it.
        outer = [path for path in folder.files if crate and posixpath.dirname(path) == crate.at("tests")]
        outer = [path for path in outer if path.endswith(".rs")]
        return [*near, *(outer if len(outer) <= _FEW_TEST_FILES else ())]

    def blank_test(self, folder: Folder, beside: str, name: str) -> tuple[str, str]:
        crate = crate_of(folder, beside) or crates(folder)[0]
        if crate.finds_tests:
            return crate.at(f"tests/{name}.rs"), "//! A planted test.\n"
        path = beside if beside in folder else folder.first(crate.at("src/lib.rs"), crate.at("src/main.rs"))
        return path or beside, folder.text(path or beside)

    def is_package(self, entry: str) -> bool:
        return bool(re.fullmatch(r"[A-Za-z][\w-]*(@[\w.^~<>=*+,-]+|/\w[\w+.-]*)?", entry))

    def is_dev_package(self, entry: str) -> bool:
        return bool(_DEVELOPMENT.fullmatch(entry))

    def check_settings(self, name: str, text: str) -> Any:
        with suppress(tomllib.TOMLDecodeError):
            manifest = tomllib.loads(text) if name == "Cargo.toml" else {}
            switches = [table(manifest, "lib").get(key) for key in ("test", "doctest", "harness")]
            switches += [table(manifest, "package").get("autotests"), table(manifest, "profile", "test")]
            workspace_lints = table(manifest, "workspace", "lints")
            return manifest.get("lints"), workspace_lints, manifest.get("test"), switches
        return None

    def _part(self, folder: Folder, members: list[Crate], options: list[str], source: str) -> Part:
        usual, flags = self.defaults, "".join(f" {shlex.quote(word)}" for word in options)
        build = Check("cargo build", f"cargo build -q --message-format=short{flags}", source="Cargo.toml")
        sources = folder.glob("*.rs")
        # Below the root, a crate with no test is as a rule a helper of the one above.
        is_tested = not folder.path or any(_HAS_TESTS.search(text) for _, text in folder.texts(sources))
        return replace(
            usual,
            folder=folder.path,
            # Cargo leaves the program of a deleted source in place, and links the others anew at no cost.
            build=f"rm -f target/debug/* 2>/dev/null; {usual.build}{flags}",
            test=f"{_TEST}{flags}",
            test_some=f'{_TEST}{flags} "$@"',
            list_tests=f"{_TEST}{flags} -- --list",
            checks=(build, *_clippy(folder, members, flags)),
            formatters=tuple(_formatters(members)),
            add=_adding(""),
            add_dev=_adding(" --dev"),
            inline_tests=usual.inline_tests if is_tested else (),
            sources={"setup": folder.first("Cargo.lock", "Cargo.toml"), "test": source or "Cargo.toml"},
        )


def _adding(option: str) -> str:
    """An entry such as serde/derive is a feature, and names its crate too."""
    return (
        'cd "./$MEMBER" && for entry; do case $entry in '
        f'*/*) cargo add{option} "${{entry%/*}}" -F "${{entry#*/}}";; *) cargo add{option} "$entry";; '
        "esac || exit; done"
    )


def _calls(folder: Folder, *commands: str) -> Iterator[tuple[list[str], str]]:
    """The project's own calls of these Cargo commands, where they are for this machine and for all of it."""
    narrowing = ("--target", "--manifest-path", "-p", "--package", "-Z", "--no-default-features")
    for job in ci.jobs(folder):
        for words in job.calls("cargo"):
            words = words[words[:1] == ["+stable"] :]
            if words and words[0] in commands and not any(word.split("=")[0] in narrowing for word in words):
                yield words[1:], job.source


def _features(folder: Folder) -> tuple[list[str], str]:
    """The most that one of the project's test commands turns on, and where it does."""
    best: tuple[list[str], str] = ([], "")
    for words, source in _calls(folder, "test", "nextest"):
        if "--all-features" in words:
            return ["--all-features"], source
        given = re.split(r"[, ]+", ",".join(ci.option_values(words, "--features", "-F")))
        names = [name for name in given if re.fullmatch(r"\w[\w/+-]*", name)]
        best = max(best, (names, source), key=lambda each: len(each[0]))
    return ["--features", ",".join(best[0])] if best[0] else [], best[1]


def _clippy(folder: Folder, members: list[Crate], flags: str) -> Iterator[Check]:
    words, source = next(_calls(folder, "clippy"), ([], ""))
    manifests = [folder.toml("Cargo.toml").get("workspace"), *(crate.manifest for crate in members)]
    source = source or next((path for path, text in folder.ci.items() if "clippy" in text), "")
    source = source or folder.first(*_CLIPPY_FILES)
    source = source or ("Cargo.toml" if any(table(each, "lints", "clippy") for each in manifests) else "")
    if not source:
        return
    given = " ".join(words[words.index("--") + 1 :] if "--" in words else ())
    lints = [
        f"-{level.lstrip('-')[0].upper()}{lint}"
        for level, lint in re.findall(r"(?<!\S)(-[ADWF]|--(?:allow|deny|warn|forbid))[ =]?([\w:-]+)", given)
    ]
    if "-Dwarnings" not in lints and re.search(r"RUSTFLAGS:.*-D ?warnings", folder.ci.get(source, "")):
        lints.append("-Dwarnings")
    targets = "".join(f" {word}" for word in words if word in _CLIPPY_TARGETS)
    command = f"cargo clippy -q --message-format=short{flags}{targets}"
    command += f" -- {' '.join(lints)}" if lints else ""
    yield Check("clippy", f"cargo clippy -V >/dev/null || exit 127; {command}", source=source)


def _formatters(members: list[Crate]) -> Iterator[Check]:
    """One for each edition. A later pattern wins, so an inner package follows the one around it."""
    editions = {
        crate.at("**/*.rs"): crate.edition for crate in sorted(members, key=lambda each: len(each.path))
    }
    for edition in sorted(kinds := set(editions.values())):
        files = tuple(f"{'' if each == edition else '!'}/{pattern}" for pattern, each in editions.items())
        yield Check("rustfmt", _FORMAT.format(edition=edition), files if len(kinds) > 1 else ("*.rs",))


ECOSYSTEM = Rust()
