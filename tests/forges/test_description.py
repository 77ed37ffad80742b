"""HIVE's requests and the stand-in's answers, held to the OpenAPI description that GitHub publishes."""

import json
import re
import subprocess
import tarfile

import jsonschema
import pytest

from hive.daemon.labels import LabelWatcher
from hive.settings.load import load_settings
from tests.forges.people import branches, from_issue, reviser
from tests.support.server import ModelServer
from tests.support.team import configure, flags, hive

pytestmark = [pytest.mark.slow, pytest.mark.toolchain]
_OPERATIONS = 18


@pytest.fixture(scope="module")
def description(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openapi")
    subprocess.run(["npm", "pack", "--silent", "@octokit/openapi@24"], cwd=folder, check=True)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        return json.load(archive.extractfile("package/generated/api.github.com.deref.json"))


def is_described(value, schema):
    """The stand-in leaves fields out, but may not invent one, or give it another type."""
    choices = [each for name in ("oneOf", "anyOf", "allOf") for each in schema.get(name, ())]
    if choices or value is None:
        return any(is_described(value, each) for each in choices) or bool(
            value is None and schema.get("nullable")
        )
    if isinstance(value, dict):
        known = schema.get("properties", {})
        return all(name in known and is_described(inner, known[name]) for name, inner in value.items())
    if isinstance(value, list):
        return schema.get("type") == "array" and all(is_described(each, schema["items"]) for each in value)
    return jsonschema.Draft4Validator(schema).is_valid(value)


def test_every_exchange_with_github_is_one_that_it_describes(description, quick, github, hermes_home):
    github.say(github.open_issue("Add sub", ""), "Please.")
    with ModelServer(reviser()) as server:
        assert from_issue(server, 1, "--pr").status == 0
        head = branches(github)["hive/calc"]
        github.review(2, "Nearly.", line="Add mul.")
        github.set_status(head, "failure", "lint", "Red.")
        github.fail_job(head, "tests", "Red.")
        github.say(2, "<!-- hive:verify -->", by="stranger")
        assert hive("revise", "--yes").status == 0
        for text in ("Add sub.", "Add sub, is now pull request."):
            hive("verify", text, "--pr", 2, "--comment", *flags(server))
        github.label(1)
        configure(hermes_home, watch={"repositories": [str(github.clone)]})
        LabelWatcher(load_settings()).poll()

    used = set()
    for method, path, query, body, status, answer in github.exchanges:
        fitting = [
            each for each in description["paths"] if re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", each), path)
        ]
        template = min(
            (each for each in fitting if method.lower() in description["paths"][each]),
            key=lambda each: each.count("{"),
        )
        operation = description["paths"][template][method.lower()]
        used.add(operation["operationId"])
        parameters = {each["name"]: each["schema"] for each in operation.get("parameters", ())}
        for name, value in query.items():
            jsonschema.validate(int(value) if value.isdigit() else value, parameters[name])
        if body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            assert is_described(body, schema) and set(schema["required"]) <= set(body), (path, body)
        response = operation["responses"][str(status)]
        assert answer is None or is_described(answer, response["content"]["application/json"]["schema"]), (
            path,
            answer,
        )
        assert not operation.get("deprecated")
    assert len(used) == _OPERATIONS, sorted(used)
