"""Finding the recipe: a saved one, else detection, else the setup role. The first that is proved wins."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from hive.errors import Stopped, UsageError
from hive.i18n import english, tr, translated
from hive.recipes.cache import digest
from hive.recipes.detection import Detected, detect, unclaimed_note, unclaimed_tests
from hive.recipes.ecosystems import ecosystem
from hive.recipes.environments import Environments
from hive.recipes.proof import PartProof, Proof, prove
from hive.recipes.recipe import DETECTION, Part, Recipe
from hive.recipes.saved import IN_REPOSITORY, load_saved
from hive.recipes.stacks import Stack
from hive.settings.paths import cache_dir
from hive.storage.encoding import decode
from hive.storage.files import write_json
from hive.text import clip, one_line
from hive.workspace.trees import Tree, folders_of


class Proved(Struct):
    recipe: Recipe
    proof: Proof
    unclaimed: str = ""  # a note on tests that no part answers for

    @property
    def unguarded(self) -> list[str]:
        """For people: where this recipe is weaker than the project's own checks."""
        notes = [*self.recipe.unguarded, *filter(None, [self.unclaimed])]
        for part, proof in zip(self.recipe.parts, self.proof.parts, strict=True):
            notes += part.unguarded
            notes += _weaknesses(part, proof)
        return notes


def _weaknesses(part: Part, proof: PartProof) -> Iterator[str]:
    if proof.problem:
        why = one_line(proof.problem, 240)
        yield english(
            "Old tests of {part} could not be run, and guard nothing: {why}", part=part.label, why=why
        )
    elif part.is_weak:
        yield english(
            "Weak: `{command}` gives only an exit status. A test that is skipped, removed or never "
            "reached goes unseen, and no requirement is shown by a test of its own.",
            command=one_line(part.test, 80),
        )
    elif not proof.tests:
        yield english("{part} had no tests, so none guards what already worked.", part=part.label)
    elif not proof.shows_red:
        yield english(
            "The recipe for {part} has no `canary`, so no failing test was seen to show red.", part=part.label
        )
    if proof.unlisted and not proof.problem:
        yield english(
            "Partial: the recipe does not run {path} ({count:d} such test files in all).",
            path=proof.unlisted[0],
            count=len(proof.unlisted),
        )


class BrokenTests(Stopped):
    """The project has tests, and no recipe was found that runs them."""

    def __init__(self, problem: str) -> None:
        first, _, rest = translated(problem).partition("\n")
        super().__init__(
            tr(
                "The project's own tests cannot be run, so no work was begun.\n{problem}\n\n"
                "Pass what it needs with --env NAME=VALUE, or run `hive recipe --save` and edit {file}. "
                "To go on with nothing guarding the old behaviour, add --allow-broken-tests.",
                problem=f"{first}\n{clip(rest, 2500)}".strip(),
                file=IN_REPOSITORY,
            )
        )


# Given the best failed attempt and a way to try others, it returns one that works, if it finds any.
Repair = Callable[[Proved, Callable[[Recipe], Proved]], Proved | None]


@dataclass(frozen=True)
class Search:
    environments: Environments  # for the stack that the build chose
    tree: Tree
    stack: Stack
    repository: Path | None = None  # where a saved recipe may be
    is_named: bool = False  # the user chose the stack
    programs: Sequence[str] = ()  # those that a --check needs
    trusts_working_files: bool = True  # False where they are the change to be judged

    def needs_no_search(self) -> bool:
        """Whether the stack is the recipe: a new project's, the user's own, or one for a bare repository."""
        if not self.stack.test or self._saved:
            return False
        if not self.environments.existing:
            return True
        detected = self._detected
        if self.stack.custom:
            return self.is_named or self.stack.fits(self.tree) or not detected.has_manifest
        unclaimed = unclaimed_tests(self.tree, self.stack.recipe, self.environments.focus)
        return not (detected.candidates or unclaimed)

    def find(self, repair: Repair | None = None, *, anew: bool = False) -> Proved:
        """The recipe that is proved, or else the one that came nearest, with its problem."""
        saved, detected = self._saved, self._detected
        entry = self._cache_entry(saved, detected)
        if not anew and (cached := _read(entry)):
            found = self._try(cached.recipe, cached.proof)
            if not found.proof.problem:
                return found if found.proof is cached.proof else _write(entry, found)
        best = None
        for found in self._attempts(saved, detected):
            if not found.proof.problem:
                return _write(entry, found)
            if not best or (best.recipe.source == DETECTION and _score(found) > _score(best)):
                best = found
        assert best
        repaired = repair(best, lambda recipe: self._try(self._completed(recipe))) if repair else None
        return _write(entry, repaired) if repaired else best

    def despite(self, failed: Proved) -> Proved:
        """For --allow-broken-tests. A part that cannot be set up gets the bare runner, so that new tests can run."""
        problems = {proof.label: proof.problem for proof in failed.proof.parts}
        found = failed
        while broken := [proof.label for proof in found.proof.parts if proof.problem and not proof.is_set_up]:
            parts = tuple(_bare(part) if part.label in broken else part for part in found.recipe.parts)
            if parts == found.recipe.parts:
                raise BrokenTests(found.proof.problem)
            found = self._try(structs.replace(found.recipe, parts=parts))
        for proof in found.proof.parts:
            proof.problem = problems[proof.label] or proof.problem
        return found

    def _attempts(self, saved: Recipe | None, detected: Detected) -> Iterator[Proved]:
        notes = []
        if saved:
            yield (found := self._try(self._completed(saved)))
            why = one_line(found.proof.problem, 240)
            notes.append(
                english(
                    "{path} does not work, so the detected recipe was used: {why}", path=saved.source, why=why
                )
            )
        candidates = [list(each) for each in detected.candidates] or [[_bare(self.stack)]]
        while True:
            found = self._try(self._completed(detected.recipe([each[0] for each in candidates], notes)))
            failed = [
                each for each, proof in zip(candidates, found.proof.parts, strict=True) if proof.problem
            ]
            yield found
            for each in failed:
                if len(each) > 1:
                    each.pop(0)
                elif len(candidates) > 1 and not each[0].has_tests(self.tree.entries):
                    candidates.remove(each)
                    notes.append(
                        english("{part} could not be set up, so nothing checks it.", part=each[0].label)
                    )
                else:
                    return
            if not failed:
                return

    def _try(self, recipe: Recipe, earlier: Proof | None = None) -> Proved:
        proof = prove(replace(self.environments, recipe=recipe), self.tree, earlier)
        unclaimed = unclaimed_tests(self.tree, recipe, self.environments.focus)
        if unclaimed and not (proof.problem or any(part.tests for part in proof.parts)):
            proof.parts[0].problem = unclaimed_note(unclaimed)
        return Proved(recipe, proof, unclaimed_note(unclaimed) if unclaimed else "")

    def _completed(self, recipe: Recipe) -> Recipe:
        """With what the user's settings and checks add to it."""
        record = self.environments.settings.stacks.get(self.stack.name, {})
        parts = []
        for part in recipe.parts:
            added = record if part.ecosystem == self.stack.ecosystem else {}
            tables = {
                name: getattr(part, name) | added.get(name, {})
                for name in ("environment", "install_environment")
            }
            requires = tuple(dict.fromkeys((*part.requires, *added.get("requires", ()))))
            services = self.stack.services if "services" in added else part.services
            part = structs.replace(part, requires=requires, services=services, **tables)
            parts.append(ecosystem(part.ecosystem).with_programs(part, self.programs))
        recipe = structs.replace(recipe, parts=tuple(parts))
        notes = [
            english(
                "The submodule {path} is not checked out. Run `git submodule update --init --recursive`.",
                path=path,
            )
            for path, tree in self.environments.repository.submodules.items()
            if not tree
        ]
        return structs.replace(recipe, unguarded=tuple(dict.fromkeys((*recipe.unguarded, *notes))))

    @cached_property
    def _saved(self) -> Recipe | None:
        """With `--in` a folder that has none of its own, the root's parts in that folder or around it."""
        focus = self.environments.focus
        tree = None if self.trusts_working_files else self.tree
        saved = self.repository and (
            load_saved(self.repository, focus, tree) or load_saved(self.repository, "", tree)
        )
        if not saved:
            return None
        exact = {"", *folders_of(self.tree.entries)}
        folders = {folder.lower(): folder for folder in exact}
        if unknown := [part.folder for part in saved.parts if part.folder.lower() not in folders]:
            raise UsageError(
                tr(
                    "{path}: no folder {name} is committed. Give it from the repository's root.",
                    path=saved.source,
                    name=unknown[0],
                )
            )
        parts = [
            part if part.folder in exact else structs.replace(part, folder=folders[part.folder.lower()])
            for part in saved.parts
        ]
        near = tuple(
            part for part in parts if part.holds(f"{focus}/") or Part(folder=focus).holds(f"{part.folder}/")
        )
        return structs.replace(saved, parts=near) if near else None

    @cached_property
    def _detected(self) -> Detected:
        return detect(self.tree, self.environments.focus, self.stack.ecosystem if self.is_named else "")

    def _cache_entry(self, saved: Recipe | None, detected: Detected) -> Path:
        """Named by all that the recipe was made from."""
        likeliest = [each[0] for each in detected.candidates] or [_bare(self.stack)]
        first = self._completed(detected.recipe(likeliest))
        environments, limits = replace(self.environments, recipe=first), self.environments.settings.sandbox
        present = [shutil.which(program) for part in (saved or first).parts for program in part.requires]
        place = (
            environments.name,
            environments.focus,
            environments.sandbox.name,
            limits.hosts,
            limits.allow_tcp,
            limits.readable,
            present,
        )
        name = digest(saved, first, detected.candidates, environments.identity(self.tree), place)
        return cache_dir() / "environments" / f"recipe-{name}" / "proved.json"


def _bare(part: Part) -> Part:
    return structs.replace(ecosystem(part.ecosystem).defaults, folder=part.folder)


def _score(found: Proved) -> tuple[int, ...]:
    parts = found.proof.parts
    return sum(part.is_set_up for part in parts), sum(part.tests for part in parts)


def _read(entry: Path) -> Proved | None:
    with suppress(OSError, msgspec.DecodeError):
        found = decode(entry.read_bytes(), Proved)
        entry.parent.touch()
        return found
    return None


def _write(entry: Path, found: Proved) -> Proved:
    write_json(entry, found, point="environment")
    return found
