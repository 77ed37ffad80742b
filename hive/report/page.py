"""Renders a dossier as one page that runs no script and fetches nothing."""

import base64
import hashlib
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from hive.i18n import language, translated
from hive.report import dag, summary, timeline
from hive.report.diffs import visible
from hive.report.dossier import Dossier
from hive.report.verdict import concerns_of, verdict_of
from hive.report.wording import page_words
from hive.text import clip, duration, one_line, printable

_TEMPLATES = Path(__file__).with_name("templates")
_COLOURED = ("architect", "planner", "tester", "coder", "reviewer", "gate", "tool")


def render(dossier: Dossier, redact: Callable[[str], str]) -> str:
    def as_text(value: object) -> object:
        """Every value passes through here, and is then escaped."""
        return redact(printable(value)) if isinstance(value, str) and not isinstance(value, Markup) else value

    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "anchor": lambda text: hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:10],
        "clip": clip,
        "colour": lambda activity: activity if activity in _COLOURED else "other",
        "date": lambda seconds: time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds)),
        "duration": duration,
        "number": "{:,}".format,
        "one_line": one_line,
        "place": _place,
        "translated": translated,
        "visible": visible,
    }
    environment.globals |= {
        "t": page_words(),
        "dossier": dossier,
        "dag": dag,
        "summary": summary,
        "lay_out": timeline.lay_out,
        "concerns_of": concerns_of,
    }
    style = (_TEMPLATES / "report.css").read_text(encoding="utf-8")
    return environment.get_template("report.html").render(
        verdict=verdict_of(dossier),
        language=language(),
        written=time.time(),
        style=Markup(style),
        style_hash=Markup(base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()),
    )


def _place(path: str) -> str:
    """Ready for a shell, and without the user's name, as the page may be passed on."""
    if Path(path).is_relative_to(Path.home()):
        return "~/" + shlex.quote(str(Path(path).relative_to(Path.home())))
    return shlex.quote(path)
