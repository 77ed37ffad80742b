"""The checks behind `hive doctor`."""

from collections.abc import Iterator
from functools import partial

from hive.cli.doctor import files, machine, models, server
from hive.cli.doctor.findings import Check, Finding, Result
from hive.settings.load import load_settings
from hive.settings.secrets import known_secrets, redact
from hive.text import one_line


def examine(offline: bool) -> Iterator[Finding]:
    settings = load_settings(lambda warning: None)
    secrets = known_secrets(settings)
    checks: dict[str, Check] = {
        "settings": files.check_settings,
        "profiles": files.check_profiles,
        "keys": models.check_keys,
        "model": partial(models.check_models, offline=offline),
        "engines": machine.check_engines,
        "git": machine.check_git,
        "sandbox": machine.check_sandbox,
        "browser": machine.check_browser,
        "memory": files.check_memory,
        "skill": files.check_skill,
        "daemon": machine.check_daemon,
        "server": partial(server.check_server, offline=offline),
        "disk": machine.check_disk,
    }
    for name, check in checks.items():
        try:
            results = check(settings)
        except Exception as error:  # one broken part must not hide the state of the others
            results = [Result("fail", f"{type(error).__name__}: {error}", "hive upgrade")]
        for result in results:
            yield Finding(name, result.status, one_line(redact(result.detail, secrets), 600), result.fix)
