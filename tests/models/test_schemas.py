import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hive.models import schemas
from hive.models.tokens import estimate_tokens

# A schema, a value that fits it, and the same value as a model under the strict form would write it.
LEAVES = st.sampled_from(
    [({"type": "string"}, "a", "a"), ({"enum": [1, 2]}, 2, 2), ({"type": ["integer", "null"]}, 0, 0)]
)


def array_of(case):
    return {"type": "array", "items": case[0]}, [case[1]], [case[2]]


def object_of(members):
    schema = {
        "type": "object",
        "properties": {name: case[0] for name, (case, _) in members.items()},
        "required": [name for name, (_, how) in members.items() if how == "required"],
    }
    value = {name: case[1] for name, (case, how) in members.items() if how != "absent"}
    return (
        schema,
        value,
        {name: None if how == "absent" else case[2] for name, (case, how) in members.items()},
    )


def objects(cases):
    presence = st.sampled_from(["required", "present", "absent"])
    return st.dictionaries(
        st.sampled_from(["a", "type", "items"]), st.tuples(cases, presence), min_size=1
    ).map(object_of)


@settings(max_examples=50)
@given(objects(st.recursive(LEAVES, lambda cases: cases.map(array_of) | objects(cases), max_leaves=5)))
def test_a_strict_reply_comes_back_as_the_ordinary_value(case):
    schema, value, written = case
    assert schemas.is_closed(schema)
    assert jsonschema.Draft202012Validator(schemas.strict(schema)).is_valid(written)
    assert json.loads(schemas.without_added_nulls(json.dumps(written), schema)) == value


def test_references_are_followed_and_a_required_null_stays():
    node = {"type": "object", "properties": {"kept": {"type": "null"}, "next": {"$ref": "#/$defs/Node"}}}
    node["required"] = ["kept"]
    written = json.dumps({"kept": None, "next": {"kept": None, "next": None}})
    pruned = schemas.without_added_nulls(written, node | {"$defs": {"Node": node}})
    assert json.loads(pruned) == {"kept": None, "next": {"kept": None}}


@pytest.mark.parametrize("part", [{}, {"type": "object"}, {"type": "array"}, True])
def test_a_free_form_part_has_no_strict_form(part):
    assert not schemas.is_closed({"type": "object", "properties": {"anything": part}})


@given(st.text(st.characters(), min_size=1))
def test_any_text_has_an_estimate(text):
    assert 0 < estimate_tokens(text) <= estimate_tokens(text + text)


def test_a_chinese_character_counts_as_a_token():
    assert 100 <= estimate_tokens("写一个计算器和它的测" * 10) <= 150
