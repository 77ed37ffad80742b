"""Go: modules and workspaces."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from hive.i18n import english
from hive.recipes import ci
from hive.recipes.cases import Case
from hive.recipes.ecosystems.base import RECORD, Ecosystem, RawRun
from hive.recipes.ecosystems.go import report
from hive.recipes.ecosystems.go.modules import (
    TEST_PATTERN,
    folder_of,
    is_in_member,
    members,
    test_files_in,
    tests_of,
)
from hive.recipes.folders import Folder
from hive.recipes.recipe import Check, Part
from hive.recipes.registries import go_files

# `go vet` is a check of its own, where an old finding does not block. HIVE tells a hang by silence.
_TEST = f"{RECORD} go test -json -count=1 -vet=off -timeout=0"
_CANARY_NAME = "Test_z[0-9a-f]+"
_LONGEST_FILTER = 50_000
_LINTER_FILES = (".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json")
_DEVELOPMENT = re.compile(r"github\.com/(stretchr/testify|google/go-cmp|onsi/)|go\.uber\.org/(mock|goleak)")
# Online, `go` fetches the release that the project asks for. Offline, that one is first on PATH.
_TOOLCHAIN = 'root=$(go env GOROOT) && ln -s "$root" "$INSTALLED"'
# Only a head start: the libraries are compiled once for all of the project's checkouts. No code of theirs runs.
_WARM = (
    'export GOCACHE="$DOWNLOADS/go/build"; '
    "go list -e -deps -test -f '{{{{if or .Standard (and .Module (not .Module.Main))}}}}{{{{.ImportPath}}}}{{{{end}}}}' "
    "testing/internal/testdeps {packages} | grep -v ' ' | timeout 240 xargs go build; "
    'cp -R "$GOCACHE" "$BUILD_CACHE/go"; true'
)


class Go(Ecosystem):
    markers = ("go.mod", "go.work")
    suffixes = (".go",)
    package_format = "an import path, with @version if it matters"
    defaults = Part(
        ecosystem="go",
        requires=("go",),
        manifests=("go.mod", "go.work"),
        environment={
            "PATH": "$TMPDIR/go/bin:$INSTALLED/bin:$PATH",
            "GOBIN": "$TMPDIR/go/bin",
            "GOMODCACHE": "$DOWNLOADS/go/modules",
            "GOCACHE": "$BUILD_CACHE/go",
            "GOFLAGS": "-modcacherw -buildvcs=false",
            "GOPROXY": "off",
            "GOTOOLCHAIN": "local",
            "GOLANGCI_LINT_CACHE": "$BUILD_CACHE/golangci-lint",
        },
        # An empty value gives way to the user's setting, or to Go's default.
        install_environment={"GOPROXY": "", "GOTOOLCHAIN": "", "GOENV": "$HOME/go.env"},
        # The programs, for a launch or a user's check. The tests and the checks tell of what does not compile.
        build="{ go build . && go install .; go install ./cmd/...; } 2>/dev/null; true",
        test=f"{_TEST} ./...",
        test_some=f'{_TEST} "$@"',
        list_tests=f"{_TEST} -list . ./...",
        report_format="go",
        test_files=("*_test.go", "!testdata/", "!vendor/", "!**/_*/**"),
        test_pattern=TEST_PATTERN,
        test_example="{name}_test.go",
        canary='func Test_{name}(t *canary.T) { t.Fatal("{name}") }',
        source_files=("*.go", "!testdata/", "!vendor/"),
        runner_files=("go.env",),
        check_files=(*_LINTER_FILES, "staticcheck.conf"),
        generated=("*.test", "*.exe", "coverage.out"),
        advice="A Go test file lies in the folder of the package that it tests, and its names must differ from those "
        "in the package's other test files. Write top-level functions. Subtests with t.Run are fine.",
    )

    def detect(self, folder: Folder) -> list[Part]:
        if not members(folder):
            return []
        tags, source = _tags(folder)
        parts = [self._part(folder, tags, source), *([self._part(folder, "", "")] if tags else [])]
        manifest = folder.first("go.work", "go.mod")
        # Unlike the `go` line, `toolchain` is only a preference.
        if wanted := re.search(r"^toolchain (go[\w.]+)", folder.text(manifest), re.MULTILINE):
            note = english(
                "{file} asks for {toolchain}, which could not be used. The installed toolchain ran instead.",
                file=folder.rooted(manifest),
                toolchain=wanted[1],
            )
            online = parts[-1].install_environment | {"GOTOOLCHAIN": "local"}
            unguarded = (*parts[-1].unguarded, note)
            parts.append(replace(parts[-1], install_environment=online, unguarded=unguarded))
        return parts

    def covers(self, parent: Folder, child: Folder) -> bool:
        return child.path[len(parent.path) :].strip("/") in members(parent)

    def installer_files(self) -> dict[str, str]:
        return go_files()

    def read_report(self, run: RawRun) -> list[Case]:
        if run.part.report_format != "go" or not run.reports:
            return super().read_report(run)
        text = run.reports[0].read_text("utf-8", "replace")
        return report.read(run.folder, text, listing=run.listing, succeeded=run.succeeded)

    def selection(self, folder: Folder, files: Sequence[str]) -> list[list[str]]:
        own = [path for path in files if is_in_member(folder, path)]
        places = sorted(set(map(folder_of, own)))
        tests = (name for in_file in tests_of(folder, own).values() for name in in_file)
        names = "|".join([*tests, _CANARY_NAME])
        is_whole = set(test_files_in(folder, places)) <= set(own) or len(names) > _LONGEST_FILTER
        packages = ["." if place == "." else f"./{place}" for place in places]
        return [[*([] if is_whole else ["-run", f"^({names})$"]), *packages]] if own else []

    def reordering(self, env: Mapping[str, str], seed: int) -> dict[str, str]:
        return {"GOFLAGS": f"{env.get('GOFLAGS', '')} -shuffle={seed}".lstrip()}

    def companions(self, folder: Folder, source: str) -> list[str]:
        return test_files_in(folder, [folder_of(source)])

    def blank_test(self, folder: Folder, beside: str, name: str) -> tuple[str, str]:
        place = folder_of(beside) if is_in_member(folder, beside) else (*members(folder), ".")[0]
        others = [path for path in folder.files if path.endswith(".go") and folder_of(path) == place]
        texts = (text for text in map(folder.text, [beside, *others]) if "//go:build ignore" not in text)
        clause = next(filter(None, (re.search(r"^package \w+", text, re.MULTILINE) for text in texts)), None)
        path = posixpath.normpath(f"{place}/{name}_test.go")
        return path, f"{clause[0] if clause else 'package planted'}\n"

    def with_canary(self, text: str, canary: str) -> str:
        """It comes first, so that a panic cannot keep it from running, and no line moves."""
        text = re.sub(r"(?m)^package \w+", r'\g<0>; import canary "testing"', text, count=1)
        bare = re.sub(r'(?s)//[^\n]*|/\*.*?\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"', lambda m: " " * len(m[0]), text)
        first = re.search(r"^func ", bare, re.MULTILINE)
        return f"{text[: first.start()]}{canary}; {text[first.start() :]}" if first else f"{text}\n{canary}\n"

    def is_package(self, entry: str) -> bool:
        return bool(re.fullmatch(r"[a-z\d][a-z\d-]*(\.[a-z\d-]+)+(/\w[\w.~-]*)*(@\w[\w.+-]*)?", entry))

    def is_dev_package(self, entry: str) -> bool:
        return bool(_DEVELOPMENT.match(entry))

    def _part(self, folder: Folder, tags: str, tags_source: str) -> Part:
        modules, manifest, usual = members(folder), folder.first("go.work", "go.mod"), self.defaults
        packages = shlex.join("./..." if each == "." else f"./{each}/..." for each in modules)
        # Named outright, since the first dependency creates them.
        sums = tuple(posixpath.normpath(f"/{each}/go.sum") for each in modules)
        sums += ("/go.work.sum",) if manifest == "go.work" else ()
        variables = {} if manifest == "go.work" else {"GOWORK": "off"}
        variables |= {"GOFLAGS": f"{usual.environment['GOFLAGS']} -tags={tags}"} if tags else {}
        linters, unguarded = _linters(folder, packages)
        is_vendored = "vendor/modules.txt" in folder  # HIVE would keep the manifests, and not the copied code
        download = () if is_vendored else ("go mod download",)
        tidy = f'for module in {shlex.join(modules)}; do (cd "./$module" && go mod tidy -e) || exit; done'
        return replace(
            usual,
            folder=folder.path,
            requires=("go", *(check.name for check in linters)),
            manifests=(*usual.manifests, *sums),
            environment=usual.environment | variables,
            setup=(_TOOLCHAIN, *download, _WARM.format(packages=packages)),
            outputs=("go.work.sum",),
            test=f"{_TEST} {packages}",
            list_tests=f"{_TEST} -list . {packages}",
            checks=(
                Check("go build", f"go build -o /dev/null {packages}", source=manifest),
                Check("go vet", f"go vet {packages}", source=manifest),
                *linters,
            ),
            formatters=(Check("gofmt", 'gofmt -w "$@"', usual.source_files),),
            add="" if is_vendored else 'cd "./$MEMBER" && go get "$@"',
            lock="" if is_vendored else "go mod tidy -e" if modules == ["."] else tidy,
            lock_files=sums,
            sources={"setup": manifest, "test": tags_source or manifest},
            unguarded=unguarded,
        )


def _tags(folder: Folder) -> tuple[str, str]:
    """The build tags that the project gives to every one of its test commands, and where it does."""
    calls = list(_test_calls(folder))
    shared = set.intersection(*(tags for tags, _ in calls)) if calls else set()
    return ",".join(sorted(shared)), calls[0][1] if shared else ""


def _test_calls(folder: Folder) -> Iterator[tuple[set[str], str]]:
    for job in ci.jobs(folder):
        for words in job.calls("go"):
            if words[:1] == ["test"]:
                given = re.split(r"[, ]", ",".join(ci.option_values(words, "-tags", "--tags")))
                yield {tag for tag in given if re.fullmatch(r"[\w.]+", tag)}, job.source


def _linters(folder: Folder, packages: str) -> tuple[list[Check], tuple[str, ...]]:
    """Those that the project uses and that are installed, and a note on each that is not."""
    settings = (
        each.rooted(name) for each in (folder, *folder.parents) if (name := each.first(*_LINTER_FILES))
    )
    uncut = "run --max-issues-per-linter=0 --max-same-issues=0"
    checks, notes = [], []
    for program, arguments, file in (
        ("golangci-lint", f"{uncut} {packages}", next(settings, "")),
        ("staticcheck", packages, folder.first("staticcheck.conf")),
    ):
        used = re.compile(rf"^[^#\n]*{program}(-action| run| \./)", re.MULTILINE)
        source = file or next((path for path, text in folder.ci.items() if used.search(text)), "")
        if source and shutil.which(program):
            checks.append(Check(program, f"{program} {arguments}", source=source))
        elif source:
            notes.append(
                english("{file} calls for {program}, which is not on PATH.", file=source, program=program)
            )
    return checks, tuple(notes)


ECOSYSTEM = Go()
