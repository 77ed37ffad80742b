"""Writing a build's page or its Markdown, and saying in short what is on it."""

from pathlib import Path
from typing import Any

from hive.builds.outcome import outcome_of
from hive.builds.store import Build
from hive.errors import UsageError
from hive.i18n import tr
from hive.report import markdown
from hive.report.dossier import gather
from hive.report.page import render
from hive.report.privacy import path_hider, secret_hider
from hive.report.verdict import concerns_of, verdict_of
from hive.storage.files import write_atomic


def report_page(build: Build) -> bytes:
    return render(gather(build), secret_hider(build)).encode()


def report_markdown(build: Build) -> bytes:
    outcome = outcome_of(build)
    secrets, paths = secret_hider(build), path_hider(build, outcome.project or build.request.existing)
    return markdown.render(outcome, lambda text: paths(secrets(text))).encode()


def write_judgement(build: Build) -> None:
    """For the process that has come to a verdict, and still holds the build's lock."""
    write_atomic(build.page, render(gather(build, running=False), secret_hider(build)).encode())
    write_atomic(build.markdown, report_markdown(build))


def write_report(build: Build, path: Path | None = None, *, as_markdown: bool = False) -> dict[str, Any]:
    dossier, hide = gather(build), secret_hider(build)
    path = path or (build.markdown if as_markdown else build.page)
    content = report_markdown(build) if as_markdown else render(dossier, hide).encode()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise UsageError(
            tr("Cannot write {path}: {reason}. Name another file with -o.", path=path, reason=error.strerror)
        ) from error
    concerns = [
        {"label": each.label, "text": hide(each.text), "task": each.task or None, "grave": each.grave}
        for each in concerns_of(dossier, dossier.current)
    ]
    return {
        "build": build.id,
        "state": dossier.checkpoint.state.value,
        "report": str(path),
        "summary": hide(verdict_of(dossier).sentence),
        "concerns": concerns,
        "assumed": list(map(str, dossier.current.assumed)),
    }
