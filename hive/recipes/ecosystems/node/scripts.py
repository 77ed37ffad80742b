"""Following a package's scripts, through the scripts that they call, to the programs that they run."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from hive.recipes.ci import option_values
from hive.recipes.ecosystems.node.project import Package
from hive.recipes.folders import strings, table

_TOKEN = re.compile(
    r"""\d?>>?&?\d?|&&|\|\||[;&|<()\n]|(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|`[^`]*`|[^\s;&|<>()])+"""
)
_BEYOND_A_LIST = {"(", ")", "{", "if", "for", "while", "case", "&"}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_MEASURED = re.compile(
    r"_?mocha|ts-mocha|jest|vitest|ava|tape|node|tsx|npx|cross-env|run-s|npm-run-all|npm|pnpm|yarn"
)
_FILTERS = ("--filter", "-F", "--workspace", "-w", "--scope", "workspace")
_ALL_MEMBERS = {"-r", "--recursive", "--workspaces", "-ws", "--ws", "workspaces", "recursive", "run-many"}
_OTHER_FOLDER = ("--prefix", "-C", "--dir", "--cwd")
_WRAPPERS = ("cross-env", "env", "npx", "bunx")
_WRAPPER_OPTIONS = ("--", "--yes", "-y", "--no-install")
_DEEPEST, _MOST_STEPS = 8, 2000


@dataclass(frozen=True)
class ScriptStep:
    """One command of a script. Its words are shell text, as the script has them."""

    package: Package
    words: tuple[str, ...]
    variables: tuple[str, ...] = ()
    rest: str = ""  # its pipes and redirections
    script: str = ""  # the one that it is in
    inner: tuple["ScriptStep", ...] | None = None  # if it only calls scripts: their steps
    preloaded: tuple[str, ...] = ()  # modules that a coverage tool around it would load

    @property
    def values(self) -> list[str]:
        return [unquoted(word) for word in self.words]

    @property
    def program(self) -> str:
        return program_of(self.words[0]) if self.words else ""

    @property
    def leaves(self) -> list["ScriptStep"]:
        return [self] if self.inner is None else [leaf for step in self.inner for leaf in step.leaves]

    @property
    def text(self) -> str:
        return " ".join((*self.variables, *self.words, self.rest)).strip()

    @property
    def command(self) -> str:
        """As it is run from the part's folder."""
        if self.package.place == ".":
            return f"{{ {self.text}; }}" if "||" in self.rest else self.text
        place = shlex.quote(f"./{self.package.place}")
        return f'(cd {place} && export PATH="$PWD/node_modules/.bin:$PATH" && {self.text})'

    def commands(self, change: Callable[["ScriptStep"], "ScriptStep | None"]) -> list[str]:
        """With each program changed or left out. A script in which none is, is called as it stands."""
        if self.leaves and all(change(leaf) == leaf for leaf in self.leaves):
            return [self.command]
        if self.inner is None:
            return [changed.command] if (changed := change(self)) else []
        return [command for step in self.inner for command in step.commands(change)]


class Scripts:
    def __init__(self, root: Package, manager: str) -> None:
        self.root, self._manager, self._read = root, manager, 0

    def call(self, package: Package, name: str) -> ScriptStep:
        self._read = 0
        step = ScriptStep(package, (self._manager, "run", shlex.quote(name)), script=name)
        return replace(step, inner=self._script(step, package, name, (), 0))

    def _script(
        self, caller: ScriptStep, package: Package, name: str, arguments: Sequence[str], depth: int
    ) -> tuple[ScriptStep, ...]:
        steps: list[ScriptStep] = []
        for each in (f"pre{name}", name, f"post{name}") if name in package.scripts else ():
            text = package.scripts.get(each, "")
            if text == "wireit":
                text = str(table(package.manifest, "wireit", each).get("command", text))
            text = " ".join((text, *arguments)) if each == name else text
            steps += self._steps(replace(caller, package=package, script=each), text, depth + 1)
        return tuple(steps)

    def _steps(self, caller: ScriptStep, text: str, depth: int) -> Iterator[ScriptStep]:
        tokens, package, variables = _TOKEN.findall(text), caller.package, caller.variables
        self._read += 1
        if depth > _DEEPEST or self._read > _MOST_STEPS or _BEYOND_A_LIST & set(tokens):
            yield replace(caller, words=("sh", "-c", shlex.quote(text)), rest="", inner=None)
            return
        for words, rest in _split(tokens):
            if words[0] == "export":
                variables += tuple(filter(_ASSIGNMENT.fullmatch, words))
            elif words[0] == "cd" and len(words) == 2:
                package = package.at(unquoted(words[1]))
            else:
                step = ScriptStep(package, words, variables, rest, caller.script, None, caller.preloaded)
                yield self._followed(_unwrapped(step), depth)

    def _followed(self, step: ScriptStep, depth: int) -> ScriptStep:
        values, package, inner = step.values, step.package, list[ScriptStep]()
        if step.program in ("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently"):
            for task in (value for value in values[1:] if not value.startswith("-")):
                pattern, *arguments = task.removeprefix("npm:").split() or [""]
                if step.program == "concurrently" and " " in task and not task.startswith("npm:"):
                    inner += self._steps(step, task, depth + 1)
                    continue
                arguments = [word for word in arguments if word != "--"]
                for name in _matching(pattern, package):
                    inner.append(self._called(step, package, name, arguments, depth))
        elif step.program == "node" and values[1:2] == ["--run"] and values[2:]:
            inner += self._script(step, package, values[2], step.words[4:], depth)
        elif step.program in (*_MANAGERS, "turbo", "lerna", "nx"):
            return self._managed(step, depth)
        return replace(step, inner=tuple(inner)) if inner else step

    def _managed(self, step: ScriptStep, depth: int) -> ScriptStep:
        """A package manager's call: of a script, of its members' scripts, or of an installed program."""
        values = step.values[: step.values.index("--")] if "--" in step.values else step.values
        if values[:2] == ["bun", "test"]:
            return step
        # To pnpm, -w means the root.
        names = option_values(values, *(each for each in _FILTERS if (step.program, each) != ("pnpm", "-w")))
        folders = option_values(values, *_OTHER_FOLDER)
        passed_over = {"run", "run-script", "foreach", *_ALL_MEMBERS, *_FILTERS, *names, *folders}
        plain = [at for at, word in enumerate(values) if at and word[:1] != "-" and word not in passed_over]
        if not plain:
            return step
        name, arguments = values[plain[0]], [word for word in step.words[plain[0] + 1 :] if word != "--"]
        leading = set(values[: plain[0]] if step.program != "npm" else values)
        if step.program not in _MANAGERS or leading & {*_ALL_MEMBERS, *_FILTERS} - {"-w"} or names:
            members = [member for member in self.root.members if _is_chosen(member, names)]
            calls = [(member, values[at]) for member in members for at in plain]
            inner = [self._called(step, *call, (), depth) for call in calls if call[1] in call[0].scripts]
            return replace(step, inner=tuple(inner)) if inner else step
        package = step.package.at(folders[0]) if folders else step.package
        if step.program == "npm":
            arguments = list(step.words[len(values) + 1 :])
        scripts = _matching(name, package) if name.startswith("/") else ["test" if name == "t" else name]
        if scripts and all(each in package.scripts for each in scripts):
            if len(scripts) == 1:
                return replace(step, inner=self._script(step, package, scripts[0], arguments, depth))
            inner = [self._called(step, package, each, (), depth) for each in scripts]
            return replace(step, inner=tuple(inner))
        if step.program in ("pnpm", "yarn") and name not in ("install", "dlx", "pack", "link", "audit"):
            return self._followed(_unwrapped(replace(step, words=step.words[plain[0] :])), depth + 1)
        return step

    def _called(
        self, caller: ScriptStep, package: Package, name: str, arguments: Sequence[str], depth: int
    ) -> ScriptStep:
        separator = ["--"] if arguments and self._manager == "npm" else []
        words = (self._manager, "run", shlex.quote(name), *separator, *arguments)
        step = replace(caller, package=package, words=words, rest="")
        return replace(step, inner=self._script(step, package, name, arguments, depth))


def unquoted(word: str) -> str:
    with suppress(ValueError):
        return " ".join(shlex.split(word))
    return word


def program_of(word: str) -> str:
    return re.sub(r"\.[cm]?js$", "", posixpath.basename(unquoted(word)))


def _split(tokens: list[str]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each command's words, and the text from its first pipe or redirection on."""
    words, rest = list[str](), list[str]()
    for token in (*tokens, ";"):
        if token in ("&&", ";", "\n"):
            if words:
                yield tuple(words), " ".join(rest)
            words, rest = [], []
        else:
            (rest if rest or re.match(r"\d?>|[|<]", token) else words).append(token)


def _unwrapped(step: ScriptStep) -> ScriptStep:
    """Without the programs that only set variables, find a program or measure coverage."""
    words, variables, preloaded = list(step.words), list(step.variables), list(step.preloaded)
    while len(words) > 1:
        program, first = program_of(words[0]), unquoted(words[0])
        measured = [at for at, word in enumerate(words) if _MEASURED.fullmatch(program_of(word))]
        if _ASSIGNMENT.fullmatch(words[0]):
            variables.append(words.pop(0))
        elif _ASSIGNMENT.fullmatch(first):
            name, _, value = unquoted(words.pop(0)).partition("=")
            variables.append(f"{name}={shlex.quote(value)}")
        elif program in _WRAPPERS or words[0] in _WRAPPER_OPTIONS:
            del words[0]
        elif program in _MANAGERS and words[1] in ("exec", "x"):
            del words[:2]
        elif program in ("nyc", "c8", "istanbul") and measured:
            file = step.package.folder.first(".nycrc", ".nycrc.json") or ".nycrc"
            settings = step.package.folder.json(file) or table(step.package.manifest, "nyc")
            preloaded += option_values([*map(unquoted, words[: measured[0]])], "--require", "-i")
            preloaded += strings(settings.get("require")) if program == "nyc" else []
            words = [word for word in words[measured[0] :] if word != "--" or program != "istanbul"]
        else:
            break
    return replace(step, words=tuple(words), variables=tuple(variables), preloaded=tuple(preloaded))


def _matching(pattern: str, package: Package) -> list[str]:
    """The scripts that npm-run-all's `test:*` or pnpm's `/^test:/` names."""
    rule = re.escape(pattern).replace(r"\*\*", ".*").replace(r"\*", "[^:]*")
    with suppress(re.error):
        found = re.compile(pattern[1:-1] if pattern.startswith("/") else f"^{rule}$")
        return list(filter(found.search, package.scripts))
    return []


def _is_chosen(member: Package, filters: Sequence[str]) -> bool:
    name = str(member.manifest.get("name", ""))

    def fits(pattern: str) -> bool:
        pattern = re.sub(r"^\.\.\.|\^?\.\.\.$|[{}]", "", pattern).removeprefix("./")
        return any(fnmatchcase(each, pattern) for each in (name, name.rpartition("/")[2], member.place))

    wanted = [each for each in filters if not each.startswith("!")]
    is_left_out = any(fits(each[1:]) for each in filters if each.startswith("!"))
    return not is_left_out and (not wanted or any(map(fits, wanted)))
