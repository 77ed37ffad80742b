"""Function signatures and output types as compact JSON Schemas, and the checks that go with them."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from docstring_parser import parse
from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from hive.errors import UsageError
from hive.i18n import tr
from hive.runtime.context import RunContext, current_run
from hive.runtime.errors import InvalidCall


class CompactSchema(GenerateJsonSchema):
    """Leaves out titles: they repeat the names, and a schema is paid for on every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def generate(self, schema: Any, mode: Any = "validation") -> JsonSchemaValue:
        result = super().generate(schema, mode)
        for part in (result, *result.get("$defs", {}).values()):
            part.pop("title", None)
        return result

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def problems(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, item['loc']))}: {item['msg']}".removeprefix(": ") for item in error.errors()[:8]
    )


class Signature:
    """What a model is told about a function, and how its arguments are checked."""

    def __init__(self, function: Callable[..., Any]) -> None:
        doc = parse(inspect.getdoc(function) or "")
        notes = {param.arg_name: " ".join((param.description or "").split()) for param in doc.params}
        hints = get_type_hints(function, include_extras=True)
        self.description = " ".join(f"{doc.short_description or ''} {doc.long_description or ''}".split())
        self._context_parameters: list[str] = []
        self._names: list[str] = []
        self._never_none: set[str] = set()
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise UsageError(
                    tr(
                        "Tools take arguments by name. Replace {parameter} in {function}.",
                        function=function.__name__,
                        parameter=parameter,
                    )
                )
            if hints.get(name) is RunContext:
                self._context_parameters.append(name)
                continue
            default = ... if parameter.default is parameter.empty else parameter.default
            described: dict[str, Any] = {"description": notes[name]} if notes.get(name) else {}
            # Aliases let a parameter bear a name that pydantic keeps for itself, such as `json` or `schema`.
            fields[f"p{len(fields)}"] = (hints.get(name, Any), Field(default, alias=name, **described))
            self._names.append(name)
            if hints.get(name) in (str, int, float, bool):
                self._never_none.add(name)
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
        self._model = create_model("Arguments", __config__=config, **fields)
        self.parameters = self._model.model_json_schema(schema_generator=CompactSchema)
        del self.parameters["additionalProperties"]

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The keyword arguments to call the function with."""
        # Models often write null for "use the default".
        arguments = {k: v for k, v in arguments.items() if v is not None or k not in self._never_none}
        try:
            checked = self._model.model_validate(arguments)
        except ValidationError as error:
            expected = ", ".join(self._names) or "none"
            raise InvalidCall(f"Invalid arguments. {problems(error)}. Parameters: {expected}.") from None
        given = {name: getattr(checked, f"p{index}") for index, name in enumerate(self._names)}
        return given | dict.fromkeys(self._context_parameters, current_run.get() or RunContext())


def check_against(schema: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Check arguments for a tool that brings its own schema, such as an MCP server's."""
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    # An empty registry keeps a schema's `$ref` from being fetched over the network.
    validator = validator_for(schema)(schema, registry=Registry())
    if error := best_match(validator.iter_errors(arguments)):
        raise InvalidCall(f"Invalid arguments. {error.json_path}: {error.message[:300]}.")
    return arguments
