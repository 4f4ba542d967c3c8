import json
import random
from contextlib import suppress
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from mechanician.errors import InputError, ToolError
from mechanician.tools.openapi import OpenAPIAITools
from mechanician.tools.openapi.schemas import MAX_SCHEMA_CHARACTERS
from mechanician.web.addresses import check_reachable

YAML = """\
openapi: 3.0.3
info: {description: Café API}
paths:
  /x:
    get:
      responses: {200: {description: fine}}
      parameters:
        - &first {name: p, in: query, schema: {enum: [no, on, 2027-01-02, =, 1:30]}}
        - {<<: *first, name: q}
"""


def reference(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.fixture
def posting(operation):
    def load(schema, **schemas):
        body = {"required": True, "content": {"application/json": {"schema": schema}}}
        return operation(method="post", requestBody=body, root={"components": {"schemas": schemas}})

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_yaml_is_version_1_2_however_it_was_saved(api, encoding):
    Path("api.yaml").write_text(YAML, encoding=encoding, newline="\r\n")
    tools = OpenAPIAITools("api.yaml", server=api.url)
    assert tools.get_ai_instructions() == "Café API"
    choices = tools.get_tools()[0].spec.parameters["properties"]["q"]["enum"]
    assert choices == ["no", "on", "2027-01-02", "=", "1:30"]


def doubling(line):
    return "a0: &a0 {k: v}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {line}\n".replace("@", f"*a{n}") for n in range(60)
    )


BROKEN = {
    "empty": ("", "not OpenAPI 3"),
    "page": ("<html>Log in</html>", "not OpenAPI 3"),
    "swagger": ("swagger: '2.0'", "Convert it from Swagger 2"),
    "syntax": ("openapi: 3.1.0\npaths: [\n\ta", "line 3"),
    "no paths": ("openapi: 3.1.0", "has no operations"),
    "wrong shape": ("openapi: 3.1.0\npaths: [1]", "not laid out as OpenAPI"),
    "no server": (YAML, "option `server`"),
    "python tag": ("a: !!python/name:os.getcwd", "Fix the YAML"),
    "aliases": (doubling("[@, @]"), "aliases expand"),
    "merges": (doubling("{<<: [@, @]}"), "aliases expand"),
    "alias cycle": ("a: &a [*a]", "aliases expand"),
    "deep YAML": ("a: " + "[" * 200, "depth"),
    "deep JSON": ("[" * 100_000, "not laid out"),
    "huge YAML": ("#" * 4_000_001, "Convert it to JSON"),
    "ref cycle": ("openapi: 3.1.0\npaths: {/x: {$ref: '#/paths/~1x'}}", "leads only to itself"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_document_gets_one_line(name):
    text, told = BROKEN[name]
    Path("api.yaml").write_text(text)
    with pytest.raises(InputError, match=told) as caught:
        OpenAPIAITools("api.yaml").get_tools()
    assert "\n" not in str(caught.value)


def test_a_reference_never_leaves_the_document(posting, elsewhere):
    other = Path("other.json").resolve()
    other.write_text("{}")
    for target in (other.name, other.as_uri(), f"{elsewhere.url}/other.json#/a"):
        with pytest.raises(InputError, match="points outside the document"):
            posting({"$ref": target})
    with pytest.raises(InputError, match="points at nothing"):
        posting(reference("Missing"))
    assert not elsewhere.seen


def test_a_recursive_schema_accepts_deep_values(posting, api):
    node = {"type": "object", "properties": {"next": reference("Node"), "n": {"type": "integer"}}}
    value = {"n": 1, "next": {"next": {"n": 3}}}
    tool = posting(reference("Node"), Node=node)
    tool.run(value)
    assert json.loads(api.seen[0].body) == value
    with pytest.raises(ToolError, match="not of type 'object'"):
        tool.run({"next": 1})


def test_a_schema_that_would_explode_is_shown_to_a_lesser_depth(posting):
    levels = {
        f"S{n}": {"properties": dict.fromkeys("abcdefgh", reference(f"S{n + 1}"))}
        for n in range(40)
    }
    parameters = posting(reference("S0"), **levels, S40={}).spec.parameters
    assert "a" in parameters["properties"]["a"]["properties"]
    assert len(json.dumps(parameters)) < 2 * MAX_SCHEMA_CHARACTERS


def test_schemas_become_plain_json_schema(posting):
    base = {
        "properties": {"id": {"readOnly": True}, "a": {"type": "string"}},
        "required": ["id", "a"],
    }
    own = {
        "a": {"pattern": "(a+)+$", "required": True, "example": "x"},
        "n": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "nullable": True},
    }
    parameters = posting(
        {"allOf": [reference("Base"), {"properties": own}]}, Base=base
    ).spec.parameters
    assert parameters["required"] == ["a"]
    assert parameters["properties"] == {
        "a": {"type": "string", "description": "Pattern: (a+)+$"},
        "n": {"type": ["number", "null"], "exclusiveMinimum": 0},
    }


def test_too_many_operations_must_be_narrowed(document):
    path = document(root={"paths": {f"/p{n}": {"get": {}} for n in range(200)}})
    with pytest.raises(InputError, match="200 operations are over the limit of 120"):
        OpenAPIAITools(path).get_tools()
    assert len(OpenAPIAITools(path, operations=["/p1?"]).get_tools()) == 10


def test_a_site_is_asked_for_its_manifest_only_when_the_tools_are_needed(api):
    manifest = {"description_for_model": "Be brief.", "api": {"url": "/moved"}}
    api.routes["/.well-known/ai-plugin.json"] = (200, {}, json.dumps(manifest))
    api.routes["/moved"] = (302, {"location": "/v1/api.yaml"}, "")
    api.routes["/v1/api.yaml"] = (200, {}, YAML + "servers: [{url: ./live}]")
    tools = OpenAPIAITools(api.url)
    assert tools.starts_slowly and not api.seen
    tools.warm_up_tools()
    tools.get_tools()[0].run({})
    assert (tools.get_ai_instructions(), api.seen[-1].target) == ("Be brief.", "/v1/live/x")
    assert len(api.seen) == 4


def test_a_fetched_manifest_cannot_name_a_file(api, document):
    api.routes["/m"] = (200, {}, json.dumps({"api": {"url": document().resolve().as_uri()}}))
    with pytest.raises(InputError, match="not a public web address"):
        OpenAPIAITools(f"{api.url}/m").get_tools()


def test_a_failed_fetch_does_not_repeat_the_query(api):
    api.routes["/m"] = (404, {}, "")
    with pytest.raises(InputError, match=f"Cannot fetch {api.url}/m: HTTP 404"):
        OpenAPIAITools(f"{api.url}/m?key=abc").get_tools()


def test_a_public_document_cannot_point_at_this_machine(api):
    for url in (api.url, api.url.replace("127.0.0.1", "localhost")):
        with pytest.raises(InputError, match="not a public web address"):
            check_reachable(url, "https://api.example/openapi.json")  # compares names only


def test_damage_anywhere_gives_tools_or_a_message(shared, api):
    from mechanician.tools.openapi.document import _parse

    chance = random.Random(3)
    texts = [(shared / f"openapi/{name}.yaml").read_text() for name in ("todo", "retrieval")]
    originals = [json.dumps(_parse(text, "a.yaml")) for text in texts]
    loaded = 0
    for _ in range(150):
        root = json.loads(chance.choice(originals))
        holder, key = chance.choice(list(places(root)))
        holder[key] = chance.choice([None, 1, -1, True, "", "x", [], [1], {}, {"$ref": "#"}])
        Path("api.json").write_text(json.dumps(root))
        with suppress(InputError):
            for tool in OpenAPIAITools("api.json", server=api.url).get_tools():
                Draft202012Validator.check_schema(tool.spec.parameters)
            loaded += 1
    assert loaded > 75


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])
