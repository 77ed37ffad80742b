"""Writing a build's page, and saying in short what is on it."""

from pathlib import Path
from typing import Any

from hive.builds.store import Build
from hive.errors import UsageError
from hive.i18n import tr
from hive.report.dossier import gather
from hive.report.page import render
from hive.report.verdict import concerns_of, verdict_of
from hive.settings.load import load_settings
from hive.settings.secrets import redactor


def report_page(build: Build) -> bytes:
    return render(gather(build), redactor(load_settings())).encode()


def write_report(build: Build, path: Path | None = None) -> dict[str, Any]:
    dossier, hide, path = gather(build), redactor(load_settings()), path or build.folder / "report.html"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(render(dossier, hide).encode())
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
