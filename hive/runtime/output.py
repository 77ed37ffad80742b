"""An answer as a typed value."""

import json
import re
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hive.runtime.schema import CompactSchema, problems


class Output:
    def __init__(self, kind: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(kind)
        self.schema = self._adapter.json_schema(schema_generator=CompactSchema)
        compact = json.dumps(self.schema, ensure_ascii=False, separators=(",", ":"))
        self.instructions = f"Give your final answer as JSON alone, following this schema: {compact}"

    def parse(self, text: str) -> Any:
        """The value, or a ValueError that tells the model what to mend."""
        fenced = re.search(r"^```\w*\s*\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        try:
            return self._adapter.validate_json(fenced[1] if fenced else text)
        except ValidationError as error:
            raise ValueError(f"That answer does not fit. {problems(error)}. Answer again, as JSON.") from None
