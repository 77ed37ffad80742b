"""The JSON that each role may reply with. `x-shorthand` names the field that a bare value fills."""

from collections.abc import Iterable
from typing import Any

from hive import limits

Schema = dict[str, Any]
TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "integer"}


def listing(items: Schema, **bounds: int) -> Schema:
    return {"type": "array", "items": items, **bounds}


def choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def short(characters: int) -> Schema:
    return {"type": "string", "minLength": 1, "maxLength": characters}


def record(required: Schema, optional: Schema | None = None, shorthand: str = "") -> Schema:
    schema = {"type": "object", "properties": {**required, **(optional or {})}, "required": list(required)}
    return schema | ({"x-shorthand": shorthand} if shorthand else {})


def asking_for(schema: Schema, names: Iterable[str]) -> Schema:
    """Only the fields that the prompt explains, in this order, and all of them."""
    return record({name: schema["properties"][name] for name in names})


def as_guide(schema: Any) -> Any:
    """The schema as it is sent to a server, which may refuse keywords that it does not know."""
    if not isinstance(schema, dict):
        return schema
    guide = {key: as_guide(value) for key, value in schema.items() if key != "x-shorthand"}
    return guide | ({"additionalProperties": False} if schema.get("type") == "object" else {})


BRIEF = record(
    {
        "name": TEXT,
        "summary": TEXT,
        "requirements": listing({"type": "string", "minLength": 1}, minItems=1, maxItems=limits.REQUIREMENTS),
    },
    {
        "questions": listing(TEXT),
        "assumptions": listing(TEXT),
        "examples": listing(TEXT),
        "kind": TEXT,
        "stack": TEXT,
        "changing": listing(TEXT),
        "kept": listing(NUMBER),
        "inspected": listing(NUMBER),
        "items": listing(NUMBER),
    },
)

AMENDMENT = record(
    {"requirements": listing(TEXT, maxItems=limits.REQUIREMENTS)},
    {"inspected": listing(NUMBER), "withdrawn": listing(NUMBER)},
)

PLAN = record(
    {
        "tasks": listing(
            record(
                {"title": TEXT},
                {
                    "id": TEXT,
                    "role": TEXT,
                    "files": listing(TEXT),
                    "tests": TEXT,
                    "depends_on": listing(TEXT),
                    "requirements": listing(NUMBER),
                    "interface": TEXT,
                    "packages": listing(TEXT),
                    "dev_packages": listing(TEXT),
                    "read": listing(TEXT),
                    "commit": TEXT,
                    "mends": listing(TEXT),
                    "clears": listing(TEXT),
                    "proofs": listing(record({"requirement": NUMBER, "command": TEXT})),
                },
            ),
            minItems=1,
        )
    },
    {"run": record({"command": TEXT}, {"url": TEXT}, shorthand="command")},
    shorthand="tasks",
)

_VERDICT = choice("pass", "minor", "fatal")
_ISSUES = listing(record({}, {"file": TEXT, "message": TEXT, "requirement": NUMBER}, shorthand="message"))
_PERMISSION = record({"name": TEXT, "called_for": {"type": "boolean"}, "reason": TEXT})
OPINION = record({"verdict": _VERDICT}, {"issues": _ISSUES, "protected": listing(_PERMISSION)})

RULING = record(
    {"test": TEXT, "reason": TEXT, "ruling": choice("stands", "rewrite", "strike")}, {"requirement": NUMBER}
)
DISPUTE = record({}, {"rulings": listing(RULING | {"required": ["test", "ruling"]}), "issues": _ISSUES})
