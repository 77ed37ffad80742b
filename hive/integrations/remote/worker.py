"""The process that does a job: `python -m hive.integrations.remote.worker JOB`. It never talks to the server."""

import sys

from hive.builds.store import Build
from hive.errors import HiveError, UsageError
from hive.i18n import language_from_environment, set_language, tr
from hive.integrations.remote.account import BUILDS
from hive.integrations.remote.building import build_for
from hive.integrations.remote.coding import run_engine_for
from hive.integrations.remote.jobs import Job, Order, Result
from hive.report.privacy import path_hider
from hive.settings.load import load_settings
from hive.settings.secrets import redactor
from hive.workspace.sandbox import UNCONFINED, find_sandbox


def work(job: Job) -> None:
    settings, order = load_settings(), job.read(Order)
    set_language(language_from_environment() or settings.language.default)
    assert order
    try:
        # Consent to go without one was given for the owner's own words.
        if (sandbox := find_sandbox(settings.sandbox.backend)) in (None, UNCONFINED):
            raise UsageError(
                tr(
                    "A server's work runs only in a sandbox, and this machine has none. Run `hive doctor` on it."
                )
            )
        assert sandbox
        is_build = order.engine == BUILDS
        result = (
            build_for(job, order, settings) if is_build else run_engine_for(job, order, settings, sandbox)
        )
    except HiveError as error:
        print(error, file=sys.stderr)
        result = Result(failure=str(error))
    secrets, paths = redactor(settings), path_hider(Build(job.folder), settings.remote.repository)
    job.settle()
    job.write(Result(secrets(result.reply).strip(), paths(secrets(result.failure))))


if __name__ == "__main__":
    work(Job(sys.argv[1]))
