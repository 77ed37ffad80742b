"""An ordinary JSON Schema in the strict form that OpenAI demands, and its replies back again."""

import json
from typing import Any

Schema = dict[str, Any]

_KEPT = ("type", "enum", "const", "description", "$ref")


def is_closed(schema: Schema) -> bool:
    """Whether the schema names every type and property, so that a strict form can say the same."""
    return schema.get("type") == "object" and _closed(schema)


def _closed(schema: object) -> bool:
    if not isinstance(schema, dict) or schema.keys() & {
        "allOf",
        "patternProperties",
        "prefixItems",
        "definitions",
    }:
        return False
    if not schema.keys() & {"type", "enum", "const", "$ref", "anyOf", "oneOf"}:
        return False
    kinds = schema.get("type", "")
    if "object" in kinds and (not schema.get("properties") or schema.get("additionalProperties")):
        return False
    parts = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *_variants(schema)]
    return all(map(_closed, parts)) and ("array" not in kinds or _closed(schema.get("items")))


def strict(schema: Schema) -> Schema:
    """Make every property required, and the optional ones nullable. Bounds are left to the caller."""
    result = {key: schema[key] for key in _KEPT if key in schema}
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    if "$defs" in schema:
        result["$defs"] = {name: strict(part) for name, part in schema["$defs"].items()}
    if variants := _variants(schema):
        result["anyOf"] = [strict(part) for part in variants]
    if "items" in schema:
        result["items"] = strict(schema["items"])
    if "properties" in schema:
        required = schema.get("required", ())
        properties = {
            name: strict(part) if name in required else {"anyOf": [strict(part), {"type": "null"}]}
            for name, part in schema["properties"].items()
        }
        result |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    return result


def without_added_nulls(text: str, schema: Schema) -> str:
    """Take out of a reply the nulls that stand for properties left out. Anything but JSON stays as it is."""
    try:
        value = json.loads(text)
        pruned = _pruned(value, schema, schema)
    except (ValueError, RecursionError):
        return text
    return text if pruned == value else json.dumps(pruned, ensure_ascii=False)


def _pruned(value: Any, schema: Schema, root: Schema) -> Any:
    for shape in _shapes(schema, root):
        if isinstance(value, list) and "items" in shape:
            return [_pruned(item, shape["items"], root) for item in value]
        if isinstance(value, dict) and "properties" in shape and value.keys() <= shape["properties"].keys():
            return {
                name: _pruned(item, shape["properties"][name], root)
                for name, item in value.items()
                if item is not None or name in shape.get("required", ())
            }
    return value


def _shapes(schema: Schema, root: Schema) -> list[Schema]:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return _shapes(root if name == "#" else root.get("$defs", {}).get(name, {}), root)
    return [schema, *(shape for part in _variants(schema) for shape in _shapes(part, root))]


def _variants(schema: Schema) -> list[Schema]:
    return [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
