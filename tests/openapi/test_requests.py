import gzip
import json
import random
import time
from itertools import repeat
from urllib.parse import parse_qs, unquote

import pytest

from mechanician.errors import ToolError

LIST, OBJECT = ["a", "b,c"], {"r": 1, "g": True}


def parameter(name, where, **more):
    return {"name": name, "in": where, "schema": {}, **more}


def body(media_type, schema, **media):
    return {"required": True, "content": {media_type: {"schema": schema, **media}}}


@pytest.mark.parametrize(
    ("where", "style", "value", "target"),
    [
        ("query", {}, OBJECT, "/x?r=1&g=true"),
        ("query", {"explode": False}, LIST, "/x?p=a,b%2Cc"),
        ("query", {"explode": False}, OBJECT, "/x?p=r,1,g,true"),
        ("query", {"style": "spaceDelimited"}, LIST, "/x?p=a%20b%2Cc"),
        ("query", {"style": "pipeDelimited"}, LIST, "/x?p=a%7Cb%2Cc"),
        ("query", {"style": "deepObject"}, {"a": {"b": 1}}, "/x?p%5Ba%5D%5Bb%5D=1"),
        ("query", {"content": {"application/json": {}}}, [1, 2], "/x?p=%5B1%2C2%5D"),
        ("path", {}, LIST, "/x/a,b%2Cc"),
        ("path", {"explode": True}, OBJECT, "/x/r=1,g=true"),
        ("path", {"style": "label", "explode": True}, LIST, "/x/.a.b%2Cc"),
        ("path", {"style": "matrix"}, LIST, "/x/;p=a,b%2Cc"),
        ("path", {"style": "matrix", "explode": True}, LIST, "/x/;p=a;p=b%2Cc"),
        ("path", {}, "../a/b?c#d", "/x/..%2Fa%2Fb%3Fc%23d"),
    ],
)
def test_parameter_styles(operation, api, where, style, value, target):
    path = "/x/{p}" if where == "path" else "/x"
    operation(path, parameters=[parameter("p", where, **style)]).run({"p": value})
    assert api.seen[0].target == target


def test_any_text_arrives_as_that_text(operation, api):
    places = {"p": "path", "q": "query", "c": "cookie"}
    tool = operation("/x/{p}/y", parameters=[parameter(*each) for each in places.items()])
    chance = random.Random(7)
    for _ in range(40):
        text = "".join(chance.choices([*"/.%?#&=;+ \r\n\\{}é中", "%2F", "{p}", ".."], k=6))
        tool.run(dict.fromkeys(places, text))
        path, _, query = api.seen[-1].target.partition("?")
        assert [unquote(part) for part in path.split("/")] == ["", "x", text, "y"]
        assert parse_qs(query) == {"q": [text]}
        assert unquote(api.seen[-1].headers["cookie"]) == f"c={text}"


@pytest.mark.parametrize(
    "arguments",
    [{"p": ".."}, {"p": "."}, {"p": ""}, {}, {"p": "a", "h": "a\r\nb: c"}, {"p": "a", "other": 1}],
)
def test_arguments_that_cannot_be_sent_as_text_send_nothing(operation, api, arguments):
    with pytest.raises(ToolError, match="Invalid arguments"):
        operation("/x/{p}", parameters=[parameter("h", "header")]).run(arguments)
    assert not api.seen


def test_names_are_legal_and_apart_and_operations_override_their_path(operation, api):
    own = [parameter("id", "query"), parameter("page[size]", "query"), parameter("Host", "header")]
    item = {
        "parameters": [parameter("id", "header"), parameter("id", "query", required=True)],
        "get": {"parameters": own},
    }
    tool = operation(root={"paths": {"/a/{id}": item, "x-note": "not a path"}})
    assert tool.name == "GET_a_id"
    assert [*tool.spec.parameters["properties"]] == ["id", "id_header", "id_query", "page_size"]
    assert tool.spec.parameters["required"] == ["id"]
    tool.run({"id": "1", "id_header": "2", "id_query": "3", "page_size": 4})
    assert (api.seen[0].target, api.seen[0].headers["id"]) == ("/a/1?id=3&page%5Bsize%5D=4", "2")


def test_the_nearest_server_is_used_with_its_variables(operation, elsewhere):
    server = {"url": elsewhere.url + "/{v}/", "variables": {"v": {"default": "v2"}}}
    operation("x", servers=[server]).run({})
    assert elsewhere.seen[0].target == "/v2/x"


def test_form_multipart_and_text_bodies(operation, api):
    schema = {"properties": {"a": {}, "file": {"type": "string", "format": "binary"}}}
    arguments = {"a": ["1", "x y"], "file": "text"}
    for kind in ("application/x-www-form-urlencoded", "multipart/form-data"):
        operation(method="post", requestBody=body(kind, schema)).run(arguments)
        assert api.seen[-1].headers["content-type"].startswith(kind)
    operation(method="post", requestBody=body("application/xml", schema)).run({"body": "<é/>"})
    form, multipart, xml = (seen.body for seen in api.seen)
    assert form == b"a=1&a=x%20y&file=text"
    assert multipart.count(b'name="a"') == 2
    assert b'name="file"; filename="file"' in multipart
    assert xml == "<é/>".encode()


def test_a_null_in_a_body_is_sent_where_it_is_allowed(operation, api):
    schema = {"properties": {"a": {"type": "string", "enum": ["x"], "nullable": True}}}
    operation(method="patch", requestBody=body("application/json", schema)).run({"a": None})
    assert json.loads(api.seen[0].body) == {"a": None}


@pytest.mark.parametrize(
    ("response", "told"),
    [
        ((204, {}, ""), "HTTP 204 No Content"),
        ((201, {}, "made"), "HTTP 201 Created: made"),
        ((200, {"content-type": "text/plain; charset=latin-1"}, b"caf\xe9"), "café"),
        ((200, {"content-type": "image/png"}, b"\x89PNG\0"), "5 bytes of image/png"),
        ((200, {}, repeat(b"x" * 100_000)), "over 5 MB"),
        ((200, {"content-encoding": "gzip"}, gzip.compress(b" " * 6_000_000, 1)), "over 5 MB"),
    ],
    ids=["empty", "created", "charset", "binary", "endless", "compressed"],
)
def test_responses(operation, api, response, told):
    api.routes["/x"] = response
    assert told in operation().run({})


def test_failures_are_tool_errors(operation, api):
    tool = operation(options={"timeout": 0.2})
    drip = (time.sleep(0.02) or b"x" for _ in range(500))
    for response, told in [
        ((404, {}, "no such pet"), "HTTP 404 Not Found: no such pet"),
        ((401, {}, ""), "option `secret`"),
        ((302, {"location": "/x"}, ""), "not followed"),
        ((200, {"content-length": "9"}, "cut"), "failed"),
        ((200, {}, drip), "in 0.2 seconds"),
    ]:
        api.routes["/x"] = response
        with pytest.raises(ToolError, match=told):
            tool.run({})
