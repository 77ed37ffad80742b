"""Checks of the programs and the room that this machine offers."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hive.cli.doctor.findings import Result
from hive.cli.terminal.display import edit_command, size
from hive.daemon.control import daemon_status
from hive.engines.records import load_engines
from hive.gates.dynamic.pages import browser_obstacle
from hive.i18n import tr
from hive.recipes.browsers import find_browser, playwright_folders
from hive.settings import install
from hive.settings.paths import hive_home, settings_file
from hive.settings.schema import Settings
from hive.workspace.sandbox import find_sandbox
from hive.workspace.sandbox.remedies import install_command, namespace_remedy

_TOO_LITTLE_BYTES = 200_000_000
_LITTLE_BYTES = 2_000_000_000


def check_engines(settings: Settings) -> list[Result]:
    engines, chosen = load_engines(settings), settings.coder.engine
    installed = [name for name, engine in engines.items() if engine.installed()]
    back_to_auto = "hive setup --no-interactive --engine auto"
    if chosen not in ("auto", "llm", *engines):
        return [
            Result("fail", tr("coder.engine names {name}, which is no engine", name=chosen), back_to_auto)
        ]
    if chosen in engines and chosen not in installed:
        detail = tr("coder.engine names {name}, which is not installed", name=chosen)
        return [Result("fail", detail, engines[chosen].install or back_to_auto)]
    if chosen == "auto":
        chosen = "reasonix" if "reasonix" in installed else "llm"
    detail = (
        tr("the built-in Coder writes the code")
        if chosen == "llm"
        else tr("{name} writes the code", name=chosen)
    )
    if others := [name for name in installed if name != chosen]:
        detail += "; " + tr("also installed: {names}", names=", ".join(others))
    return [Result("ok", detail)]


def check_git(settings: Settings) -> list[Result]:
    try:
        version = subprocess.run(["git", "--version"], capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        fix = "xcode-select --install" if sys.platform == "darwin" else install_command("git")
        return [Result("fail", tr("git is missing or does not run, and every build needs it"), fix)]
    probe = ["git", "grep", "--no-index", "--perl-regexp", "--quiet", "a+", Path(__file__).name]
    if subprocess.run(probe, cwd=Path(__file__).parent, capture_output=True).returncode:
        text = tr("This git was built without PCRE, so the roles cannot search the project")
        return [Result("warn", text, install_command("git"))]
    return [Result("ok", version.stdout.strip())]


def check_sandbox(settings: Settings) -> list[Result]:
    backend = settings.sandbox.backend
    sandbox = find_sandbox(backend)
    edit = edit_command(settings_file())
    if sandbox is None:
        detail = tr("sandbox.backend is {name}, and no such sandbox works on this machine", name=backend)
        if sys.platform != "linux" or backend not in ("auto", "bubblewrap"):
            return [Result("fail", detail, edit)]
        remedy = namespace_remedy()
        return [Result("fail", f"{detail}. {remedy.advice}", remedy.command)]
    if not sandbox.caveats:
        return [Result("ok", sandbox.name)]
    summary = f"{sandbox.name}. {' '.join(sandbox.caveats)}"
    if sandbox.name != "landlock" or sandbox.namespaces:
        return [Result("warn", summary, "" if backend == "auto" else edit)]
    remedy = namespace_remedy()
    results = [Result("warn", summary), Result("warn", remedy.advice, remedy.command)]
    if sandbox.loopback_obstacle(settings.sandbox.allow_tcp):
        detail = tr("Or set sandbox.allow_tcp to true, which lets commands connect to any host:")
        results.append(Result("warn", detail, edit))
    elif settings.sandbox.allow_tcp:
        results.append(Result("warn", tr("sandbox.allow_tcp is true, so commands can connect to any host.")))
    return results


def check_browser(settings: Settings) -> list[Result]:
    if not (browser := find_browser()):
        fix = "brew install --cask google-chrome" if sys.platform == "darwin" else install_command("chromium")
        return [Result("skip", tr("no Chromium was found, so web pages are fetched but not opened"), fix)]
    if not playwright_folders():
        detail = tr("the browser extra is not installed, so web pages are fetched but not opened")
        return [Result("skip", detail, install.install_command("browser"))]
    if not (sandbox := find_sandbox(settings.sandbox.backend)):
        return [Result("skip", tr("not tried, since there is no sandbox"))]
    if obstacle := browser_obstacle(browser, sandbox, settings.sandbox.memory_mb):
        return [Result("warn", tr("{path} does not start in the sandbox: {why}", path=browser, why=obstacle))]
    return [Result("ok", browser)]


def check_daemon(settings: Settings) -> list[Result]:
    status = daemon_status()
    if status.running and status.test_mode:
        return [Result("warn", tr("in test mode, so queued builds stay queued"), "hive stop && hive start")]
    if status.running:
        return [Result("ok", tr("running (pid {pid})", pid=status.pid))]
    if waiting := sum(entry.state == "queued" for entry in status.queue):
        return [Result("warn", tr("not running; builds in its queue: {count}", count=waiting), "hive start")]
    if settings.remote.server:
        return [Result("warn", tr("not running, so the server sees this machine as offline"), "hive start")]
    return [Result("skip", tr("not running; only queued builds and agents need it"))]


def check_disk(settings: Settings) -> list[Result]:
    folder = next(path for path in (hive_home(), *hive_home().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        detail = tr("cannot write in {path}: {why}", path=folder, why=error.strerror)
        return [Result("fail", detail, "export HERMES_HOME=/a/folder/of/yours")]
    free = shutil.disk_usage(folder).free
    detail = tr("{size} free at {path}", size=size(free), path=folder)
    if free < _LITTLE_BYTES:
        return [Result("fail" if free < _TOO_LITTLE_BYTES else "warn", detail, "hive cleanup")]
    return [Result("ok", detail)]
