"""What `hive setup` detects, asks and saves."""

import os
import sys
from dataclasses import dataclass

import click
from msgspec import structs

from hive.cli.setup.home import describe, furnish, save_keys
from hive.cli.terminal.display import say, say_table
from hive.engines.records import load_engines
from hive.errors import UsageError
from hive.i18n import set_language, tr
from hive.settings.endpoint import Endpoint
from hive.settings.hermes import Hermes
from hive.settings.load import load_settings, save_settings, warn_once
from hive.settings.paths import hermes_home
from hive.settings.providers import KEY_OPTIONAL, LOCAL, Providers, clean_url
from hive.settings.resolve import resolve_endpoint
from hive.settings.schema import ModelChoice, Settings
from hive.settings.secrets import mask

_CHEAP = {
    "anthropic": "claude-haiku-5-5",
    "deepseek": "deepseek-flash",
    "gemini": "gemini-3.5-flash-lite",
    "mistral": "mistral-small-latest",
    "openai": "gpt-6-luna",
    "openrouter": "deepseek/deepseek-v4.1-flash",
}
_WRITERS = ("tester", "coder")  # whose work the gates judge, so that a failure is seen


@dataclass
class Choices:
    """None leaves a setting as it is."""

    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    engine: str | None = None
    language: str | None = None
    stronger: str | None = None

    @property
    def names_place(self) -> bool:
        return bool(self.provider or self.base_url)

    @property
    def concerns_model(self) -> bool:
        return bool(self.names_place or self.model or self.api_key_env)


class Wizard:
    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.settings = load_settings()
        self.hermes = Hermes(hermes_home())
        self.providers = Providers(self.settings, self.hermes)
        self.engines = load_engines(self.settings, warn_once)
        self._places: list[str] = []
        self._new_keys: dict[str, str] = {}
        self._cheap = ""  # the writers' first model, if the user takes the split

    def run(self, interactive: bool) -> None:
        if self.choices.language:
            set_language(self.choices.language)
        self._show_findings()
        if interactive:
            try:
                self._ask()
            except click.Abort:
                if sys.stdin.isatty():
                    raise
                raise UsageError(tr("There is no terminal to ask in. Add --no-interactive.")) from None
        elif not self.choices.concerns_model and not _resolves(self.settings):
            self.choices.provider = next(iter(self.providers.with_keys()), None)

        changes = self._changes()
        say()
        furnish()
        save_keys(self._new_keys)
        if changes:
            save_settings(changes)
        saved = load_settings()
        say()
        say(tr("Model: {model}", model=describe(resolve_endpoint(saved))))
        coder = saved.agent_overrides.get("coder", ModelChoice())
        if stronger := coder.stronger or saved.model.stronger:
            say(tr("After a failed attempt: {model}", model=stronger))
        say(tr("Engine: {engine}", engine=saved.coder.engine))
        say(tr("Next, try the model with: hive doctor"))

    def _show_findings(self) -> None:
        say(tr("Providers"))
        rows = []
        for name, known in self.providers.defaults.items():
            key = self.hermes.variable(known.api_key_env or "")
            found = f"{known.api_key_env} {mask(key)}" if key else tr("no key")
            rows.append(
                (
                    "✓" if key else "-",
                    name,
                    found if known.api_key_env and name not in LOCAL else known.base_url or "",
                )
            )
        try:
            rows += [("✓", name, entry.base_url) for name, entry in self.hermes.endpoints().items()]
        except UsageError as error:
            warn_once(str(error))
        say_table(rows, "  ")
        self._places = [name for _, name, _ in rows]
        say(tr("Engines"))
        rows = [("✓", "llm", tr("built in"))]
        for name, engine in self.engines.items():
            program = engine.program()
            rows.append(("✓", name, str(program)) if program else ("-", name, tr("not installed")))
        say_table(rows, "  ")

    def _ask(self) -> None:
        choices = self.choices
        say()
        if not choices.concerns_model:
            self._ask_for_model()
        if choices.engine is None:
            names = ["auto", "llm", *(name for name, engine in self.engines.items() if engine.installed())]
            current = self.settings.coder.engine
            choices.engine = _pick(tr("Who writes the code"), names, current if current in names else "auto")
        if choices.language is None:
            choices.language = _pick(tr("Language"), ["en", "zh"], self.settings.language.default)
            set_language(choices.language)
        if choices.stronger is None:
            self._offer_split()

    def _offer_split(self) -> None:
        try:
            endpoint = self._endpoint(self._model())
        except UsageError:
            return  # which is reported when the choices are checked
        cheap = _CHEAP.get(endpoint.provider)
        if not cheap or cheap == endpoint.model or any(self._written_by(role) for role in _WRITERS):
            return
        question = tr(
            "Save money by letting {cheap} write first, and {model} take over after a failed attempt?",
            cheap=cheap,
            model=endpoint.model,
        )
        try:
            self._cheap = cheap if click.confirm(question) else ""
        except click.Abort:
            if sys.stdin.isatty():  # a script that ends before this question declines
                raise

    def _written_by(self, role: str) -> str | None:
        return self.settings.agent_overrides.get(role, ModelChoice()).model

    def _endpoint(self, model: ModelChoice, *choices: ModelChoice) -> Endpoint:
        os.environ.update(self._new_keys)
        return resolve_endpoint(structs.replace(self.settings, model=model), *choices)

    def _ask_for_model(self) -> None:
        choices, current = self.choices, self.settings.model
        say(tr("auto follows Hermes, url is a server of your own, and embedded is a small local model."))
        names = list(dict.fromkeys(["auto", *self._places, "url", "embedded"]))
        before = "url" if current.base_url else current.provider if current.provider in names else "auto"
        place = _pick(tr("Provider"), names, before or "auto")
        usual = current.model if place == before else None
        if place == "url":
            choices.base_url = click.prompt(tr("Base URL"), current.base_url, value_proc=_url)
        elif place != before:
            choices.provider = place
        if known := self.providers.defaults.get(place):
            usual = usual or known.model
            if place == "azure" and not (known.base_url or self.hermes.variable("AZURE_OPENAI_ENDPOINT")):
                choices.provider, choices.base_url = place, click.prompt(tr("Base URL"), value_proc=_url)
            needs_key = place not in KEY_OPTIONAL and not current.api_key_env
            if known.api_key_env and needs_key and not self.providers.has_key(place):
                question = tr("{name} (saved in {path})", name=known.api_key_env, path=self.hermes.env_file)
                self._new_keys[known.api_key_env] = click.prompt(question, hide_input=True).strip()
        if place not in ("auto", "embedded"):
            choices.model = click.prompt(tr("Model"), usual)

    def _changes(self) -> dict[str, object]:
        """Checked in full before anything is written."""
        choices = self.choices
        changes: dict[str, object] = {}
        if choices.engine:
            engine, names = choices.engine.lower(), ["auto", "llm", *self.engines]
            if engine not in names:
                raise UsageError(
                    tr("There is no engine {name}. Choose from {names}.", name=engine, names=", ".join(names))
                )
            if engine in self.engines and not self.engines[engine].installed():
                install = self.engines[engine].install
                raise UsageError(tr("{name} is not installed. {command}", name=engine, command=install))
            changes["coder.engine"] = engine
        if choices.language:
            changes["language.default"] = choices.language
        model = self._model()
        endpoint = self._endpoint(model)
        if choices.stronger:
            model = structs.replace(
                model, stronger=None if choices.stronger.lower() == "none" else choices.stronger
            )
            self._endpoint(model, ModelChoice(model=model.stronger))
        for role in _WRITERS:
            if self._cheap:
                split = {
                    "model": f"{endpoint.provider}/{self._cheap}",
                    "stronger": f"{endpoint.provider}/{endpoint.model}",
                }
            elif self._is_stale_split(role, endpoint.provider):
                split = {}
            else:
                continue
            own = structs.asdict(self.settings.agent_overrides.get(role, ModelChoice()))
            kept = {
                name: value
                for name, value in own.items()
                if value is not None and name not in ("model", "stronger")
            }
            changes[f"agent_overrides.{role}"] = kept | split
        for name, value in structs.asdict(model).items():
            if value != getattr(self.settings.model, name):
                changes[f"model.{name}"] = value
        return changes

    def _is_stale_split(self, role: str, provider: str) -> bool:
        """A split that was made here must not keep sending work to the provider that the user has left."""
        others = [f"{name}/{cheap}" for name, cheap in _CHEAP.items() if name != provider]
        return self.choices.concerns_model and self._written_by(role) in others

    def _model(self) -> ModelChoice:
        choices, model = self.choices, self.settings.model
        provider = None if (choices.provider or "auto").lower() == "auto" else choices.provider
        url = choices.base_url and clean_url(choices.base_url)
        if choices.provider == "auto" or (
            choices.names_place and (provider, url) != (model.provider, model.base_url)
        ):
            # The last place's key, wire and limits must not follow to the new one.
            model = ModelChoice(provider=provider, base_url=url, temperature=model.temperature)
        return structs.replace(
            model, model=choices.model or model.model, api_key_env=choices.api_key_env or model.api_key_env
        )


def _resolves(settings: Settings) -> bool:
    try:
        resolve_endpoint(settings)
    except UsageError:
        return False
    return True


def _pick(question: str, names: list[str], default: str) -> str:
    return str(click.prompt(question, default, type=click.Choice(names, case_sensitive=False)))


def _url(text: str) -> str:
    try:
        return clean_url(text)
    except UsageError as error:
        raise click.BadParameter(str(error)) from None
