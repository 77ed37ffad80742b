"""Events of the audit trail as text."""

from hive.i18n import translated
from hive.storage.audit import Event
from hive.text import clip, one_line, printable


def describe(event: Event) -> str:
    text = translated(event.summary)
    if event.kind == "transition":
        text = f"{event.data['source']} → {event.data['target']}" + (f": {text}" if text else "")
    return one_line(text, 400)


def details(event: Event, *, full: bool) -> str:
    """Why a gate was red. In full, also what models and tools were told and said."""
    data = event.data if isinstance(event.data, dict) else {}
    parts = []
    if event.kind == "gate" and data.get("failure"):
        parts = [data["failure"]["detail"] if full else clip(data["failure"]["detail"], 600)]
    elif full and event.kind == "model":
        messages = [*data["sent"], data["reply"]["message"]]
        parts = [f"[{message['role']}]\n{message.get('content', '')}" for message in messages]
    elif full and event.kind == "tool":
        parts = [data["call"]["arguments"], data["result"].get("content", "")]
    return printable("\n".join(parts)).strip()
