"""Furnishes Hermes's home, for `hive init` and `hive setup`."""

from collections.abc import Mapping

from hive.cli.terminal.display import say_table
from hive.errors import HiveError
from hive.i18n import tr
from hive.settings import skill
from hive.settings.endpoint import Endpoint
from hive.settings.hermes import Hermes
from hive.settings.paths import bundled_dir, hermes_home, settings_file
from hive.storage.files import write_atomic


def deploy_settings() -> bool:
    """Copy the shipped hive.json, unless the user has one."""
    if settings_file().exists() or settings_file().is_symlink():
        return False
    write_atomic(settings_file(), (bundled_dir() / "hive.json").read_bytes(), point="settings")
    return True


def furnish() -> None:
    try:
        created = deploy_settings()
        was_current = skill.skill_file().exists() and skill.skill_is_current()
        kept = skill.deploy_skill()
    except OSError as error:
        raise HiveError(
            tr(
                "Cannot write in {home}: {why}. Mend that, or set HERMES_HOME to another folder.",
                home=hermes_home(),
                why=error.strerror,
            )
        ) from error
    rows = [
        (tr("Wrote") if created else tr("Kept"), str(settings_file())),
        (tr("Kept") if was_current else tr("Wrote"), str(skill.skill_file())),
    ]
    say_table(rows + ([(tr("Your edits"), str(kept))] if kept else []))


def save_keys(keys: Mapping[str, str | None]) -> None:
    """None removes one."""
    from dotenv import set_key, unset_key

    hermes = Hermes(hermes_home())
    for name, key in keys.items():
        try:
            if key is not None:
                hermes.env_file.parent.mkdir(parents=True, exist_ok=True)
                hermes.env_file.touch(0o600)
                set_key(hermes.env_file.resolve(), name, key, "never", encoding="utf-8")
            elif name in hermes.env:
                unset_key(hermes.env_file.resolve(), name, encoding="utf-8")
        except (OSError, ValueError) as error:
            raise HiveError(tr("Could not save {path}: {why}", path=hermes.env_file, why=error)) from None


def describe(endpoint: Endpoint) -> str:
    return tr(
        "{model} ({place}), chosen by {source}",
        model=endpoint.model,
        place=endpoint.base_url if endpoint.provider == "custom" else endpoint.provider,
        source=endpoint.source,
    )
