"""One call's turn at a build: it takes the lock, records what the user asked for, and runs the build."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from msgspec import structs

from hive.builds.checkpoint import Options, Proposal
from hive.builds.outcome import Outcome, outcome_of, verdict_on
from hive.builds.queue import enqueue
from hive.builds.states import State
from hive.builds.store import Build
from hive.entry import preflight
from hive.entry.background import start_in_background
from hive.entry.inputs import checked_flags, parse_variables, read_images
from hive.entry.questions import Ask, Question, consents
from hive.errors import Interrupted, StopFlag, Stopped, Waiting
from hive.learning.lessons import learn_from
from hive.models.clients import load_sdk
from hive.orchestrator.asking import Answer, answer
from hive.orchestrator.providers import endpoint_for
from hive.orchestrator.requests import ForgeSource, checked_words, create_build
from hive.orchestrator.runner import BuildRunner, as_stop
from hive.progress import Progress, publish
from hive.recipes.variables import store_variables
from hive.roles.profiles import load_roles
from hive.settings.endpoint import Endpoint
from hive.settings.load import load_settings, warn_once
from hive.storage.audit import Event
from hive.storage.records import Brief
from hive.workspace import projects
from hive.workspace.sandbox import Sandbox


class _Unanswered(Waiting):
    pass


def _stands_refuted(runner: BuildRunner) -> bool:
    """A hint that no run has taken up reopens it: `detach` records one, and leaves the rest to a plain resume."""
    if verdict_on(runner.build, runner.checkpoint) != "refuted":
        return False
    events = runner.build.audit().events("transition", "input")
    changes = [each for each in events if each.kind == "transition" or each.summary == "resumed"]
    return changes[-1].kind == "transition"


class Turn:
    def __init__(
        self,
        *,
        env: Sequence[str] | Mapping[str, str] | None = None,
        image: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
        detach: bool = False,
        on_event: Callable[[Event], None] | None = None,
        on_question: Ask | None = None,
        stop: StopFlag | None = None,
        **flags: object,
    ) -> None:
        self.settings, self._variables, self._flags = (
            load_settings(),
            parse_variables(env or ()),
            checked_flags(flags),
        )
        self.images, self._detach = read_images(image), detach
        self._on_event, self._ask, self._stop = on_event, on_question, stop
        self._checked: tuple[set[Endpoint], Sandbox] | None = None

    def create(
        self,
        idea: str,
        options: Options,
        repository: Path | None,
        brief: Brief | None,
        change: tuple[str, str] | None = None,
        source: ForgeSource | None = None,
    ) -> Build:
        if options.out:
            projects.require_free(Path(options.out))
        if repository:
            projects.locate(repository)
        options = self.adopt(options)
        if source and source.quote:
            source = replace(source, quote=checked_words(source.quote, self.settings))
        build = create_build(
            idea,
            options,
            self.settings,
            existing=repository,
            brief=brief,
            variables=self._variables,
            change=change,
            images=self.images,
            source=source,
        )
        publish(Progress("opened", build.id))
        return build

    def answer(self, question: str, folder: Path) -> Answer:
        options = structs.replace(Options(), **self._flags)
        endpoint = endpoint_for(load_roles(self.settings)["guide"], self.settings, options)
        if endpoint.provider == "embedded":
            preflight.fetch_embedded(endpoint.model, self._ask, yes=options.yes)
        return answer(question, folder, self.settings, options, self._on_event)

    def adopt(self, options: Options, build: Build | None = None) -> Options:
        """The options with this call's flags. It raises for a set-up that cannot work, before anything is recorded."""
        options = structs.replace(
            options, **self._flags, env=list(dict.fromkeys([*options.env, *self._variables]))
        )
        stored = build.checkpoint() if build else None
        has_images = self.images or (stored and stored.state is not State.DONE and stored.versions[-1].images)
        endpoints = preflight.check_setup(self.settings, options, has_images=bool(has_images))
        sandbox, options = preflight.sandbox_for(self.settings, options, self._ask)
        self._checked = endpoints, sandbox
        if build:
            store_variables(build.folder, self._variables)
        return options

    def carry_out(
        self, build: Build, request: Callable[[BuildRunner], None], *, rejudges: bool = True, queue: str = ""
    ) -> Outcome:
        """`request` records what the user asked for. Then the build runs: here, in the background, or in a `queue`.

        Unless it `rejudges`, a refuted change stays refuted: the same code is not tried until it is lucky.
        """
        publish(Progress("opened", build.id))
        with ExitStack() as held:
            held.enter_context(build.locked())
            runner = BuildRunner(build, self.settings, on_event=self._on_event, stop=self._stop)
            try:
                runner.recover()
                stands = not rejudges and _stands_refuted(runner)
                self._link(runner)
                if not stands:
                    request(runner)
                is_over = stands or not runner.has_work
                if queue:
                    enqueue(
                        build.id,
                        project=build.request.existing or runner.checkpoint.project or build.id,
                        agent=queue,
                    )
                    return outcome_of(build, running=False)
                if not (is_over or self._detach):
                    self._drive(runner)
                if verdict_on(build, runner.checkpoint):
                    from hive.report.writing import write_judgement

                    write_judgement(build)  # under the lock, so that whoever waits finds it
                if runner.checkpoint.state is State.DONE:
                    learn_from(build, runner.checkpoint, self.settings)
                if runner.checkpoint.owes_news and (is_over or not self._detach):
                    self._publish(runner)
            except (Stopped, OSError) as error:
                if isinstance(error, Interrupted):
                    raise
                stop = as_stop(error) if isinstance(error, OSError) else error
                return structs.replace(outcome_of(build, running=False), error=str(stop))
            finally:
                # After an interrupt, a worker may still be storing a reply that is paid for.
                runner.workers.when_idle(held.pop_all().close)
        if self._detach and not is_over:
            start_in_background(build)
            return outcome_of(build)
        return outcome_of(build, running=False)

    def _link(self, runner: BuildRunner) -> None:
        """--pr may come with any later call, even once the build is DONE."""
        checkpoint = runner.checkpoint
        flags = {
            name: self._flags[name] for name in ("pr", "comment", "allow_workflows") if name in self._flags
        }
        options = structs.replace(checkpoint.options, **flags)
        if options.pr and not (checkpoint.forge and checkpoint.forge.base):
            from hive.forges.sources import link_for_pull

            checkpoint = checkpoint.changed(forge=link_for_pull(runner.build, checkpoint))
        if (checkpoint := checkpoint.changed(options=options)) != runner.checkpoint:
            runner.record("", checkpoint)

    def _publish(self, runner: BuildRunner) -> None:
        from hive.forges.publishing import WorkflowsNeedConsent, tell_forge

        with runner.noting_stops():
            try:
                tell_forge(runner)
            except WorkflowsNeedConsent as refusal:
                options = runner.checkpoint.options
                if options.yes or not consents(self._ask, Question("workflows", refusal.warning)):
                    raise
                runner.record(
                    "", runner.checkpoint.changed(options=structs.replace(options, allow_workflows=True))
                )
                tell_forge(runner)

    def _drive(self, runner: BuildRunner) -> None:
        assert self._checked
        endpoints, sandbox = self._checked
        hosted = [endpoint for endpoint in endpoints if endpoint.provider != "embedded"]
        for caveat in sandbox.caveats if sandbox.name != "bubblewrap" else ():
            warn_once(caveat)
        with runner.noting_stops():
            for endpoint in endpoints.difference(hosted):
                preflight.fetch_embedded(endpoint.model, self._ask, yes=runner.checkpoint.options.yes)
            preflight.try_servers(self.settings, sandbox)
            if self.settings.cluster.scheduler:
                from hive.cluster.pool import ClusterWorkers

                runner.workers = ClusterWorkers(runner)
            context = runner.connect(sandbox, self._ask_about, is_attended=bool(self._ask))
        # An SDK is slow to import, so it loads while the starting tree is tested.
        with suppress(_Unanswered), ThreadPoolExecutor(1) as meanwhile:
            meanwhile.map(load_sdk, hosted)
            runner.drive(context)

    def _ask_about(self, subject: Brief | Proposal) -> str:
        if not self._ask:
            raise _Unanswered
        if isinstance(subject, Proposal):
            answer = self._ask(Question("plan", plan=subject))
        else:
            answer = self._ask(Question("brief", "\n".join(subject.questions), subject))
        return checked_words(answer, self.settings) if answer.strip() else ""
