import html
import json
import os
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from mechanician import TAGAI
from mechanician.connectors.scripted import ScriptedConnector, tool_call
from mechanician.errors import InputError, ToolError
from mechanician.secrets import redact
from mechanician.settings import load_settings
from mechanician.tools.openapi import OpenAPIAITools, load_openapi

SECRET = 'sam:Zq7/+é "&=Wx9'
SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "Basic"},
    **{
        where: {"type": "apiKey", "in": where, "name": "key"}
        for where in ("query", "header", "cookie")
    },
}


@pytest.fixture(autouse=True)
def variables():
    os.environ.update(API_SECRET="sam:Zq7/+=Wx9", OTHER_SECRET="other-value")


def secured(*choices):
    security = [{name: [] for name in choice.split()} for choice in choices]
    return {"components": {"securitySchemes": SCHEMES}, "security": security}


@pytest.mark.parametrize(
    "spell",
    [str, quote, quote_plus, json.dumps, html.escape, lambda s: json.dumps(json.dumps(s))],
)
def test_a_secret_is_hidden_however_it_is_escaped(spell):
    assert redact(spell(SECRET), [SECRET]).strip('"\\') == "[secret]"


@pytest.mark.parametrize("status", [200, 403])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_echoed_secret_reaches_neither_the_model_nor_the_chat(document, api, scheme, status):
    api.routes["/x"] = lambda seen: (status, {}, f"{seen.target} {seen.headers}")
    model = ScriptedConnector([tool_call("op"), "Done."])
    ai = TAGAI(model, tools=OpenAPIAITools(document(root=secured(scheme)), secret="API_SECRET"))
    ai.submit_prompt("Go")
    assert "[secret]" in model.requests[1].messages[-1].content
    for form in ("Zq7", b64encode(b"sam:Zq7/+=Wx9").decode()[:12]):
        assert form not in repr(model.requests) + repr(ai.notebook.cells)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_redirect_is_followed_on_the_same_server_only(operation, api, elsewhere, scheme):
    api.routes["/x"] = lambda seen: (307, {"location": seen.target.replace("x", "y", 1)}, "")
    api.routes["/y"] = lambda seen: (307, {"location": elsewhere.url + seen.target}, "")
    with pytest.raises(ToolError, match=f"redirect to {elsewhere.url}/y is not followed"):
        operation(root=secured(scheme), options={"secret": "API_SECRET"}).run({})
    assert dict(api.seen[0].headers.items()).keys() == dict(api.seen[1].headers.items()).keys()
    assert not elsewhere.seen


def test_the_first_requirement_that_can_be_met_is_used(document, api):
    path = document(root=secured("bearer", "query header"))
    options = "secret.query=API_SECRET,secret.header=OTHER_SECRET"
    load_openapi(f"{path},{options}", None).get_tools()[0].run({})
    assert api.seen[0].target == "/x?key=sam%3AZq7%2F%2B%3DWx9"
    assert (api.seen[0].headers["key"], api.seen[0].headers["authorization"]) == (
        "other-value",
        None,
    )


def test_no_secret_goes_to_an_open_operation(operation, api):
    operation(root=secured("bearer"), security=[], options={"secret": "API_SECRET"}).run({})
    assert "authorization" not in api.seen[0].headers


def test_a_document_cannot_choose_a_variable(operation, api):
    scheme = {"type": "apiKey", "in": "header", "name": "API_SECRET"}
    root = {"components": {"securitySchemes": {"API_SECRET": scheme}}}
    operation("/$API_SECRET", root=root, security=[{"API_SECRET": []}]).run({})
    assert "Zq7" not in f"{api.seen[0].target} {api.seen[0].headers}"


def test_a_document_cannot_move_a_secret_to_another_server(document, api, elsewhere):
    path = document(servers=[{"url": elsewhere.url}])
    api.routes["/api.json"] = (200, {}, path.read_text())
    for location in (path, f"{api.url}/api.json"):
        with pytest.raises(InputError, match=f"would send your secret to {elsewhere.url}"):
            OpenAPIAITools(location, secret="API_SECRET").get_tools()
    OpenAPIAITools(path, secret="API_SECRET", server=elsewhere.url).get_tools()[0].run({})
    assert elsewhere.seen[0].headers["authorization"] == "Bearer sam:Zq7/+=Wx9"


@pytest.mark.parametrize(
    ("option", "told"),
    [
        ("secret=MISSING", "variable MISSING is not set"),
        ("secret=sk-Zq7", "name of an environment variable"),
        ("secret=OTHER_SECRET", "USER:PASSWORD"),
        ("secret.nope=API_SECRET", "no security scheme 'nope'. It has: bearer"),
        ("secrte=API_SECRET", "unknown option 'secrte'"),
        ("timeout=soon", "timeout must be a number"),
        ("operations=nope", "Its operations are: op"),
        ("server=localhost", "not a full URL"),
    ],
)
def test_bad_options_are_named_without_the_secret(document, option, told):
    with pytest.raises(InputError, match=told) as caught:
        load_openapi(f"{document(root=secured('basic'))},{option}", None).get_tools()
    assert "Zq7" not in str(caught.value)


def test_a_configured_document_is_found_beside_the_settings(document, api, home):
    home.mkdir()
    document().rename(home / "api.json")
    Path("api.json").write_text("someone else's file")
    (home / "config.toml").write_text('[openapi.pets]\ndocument="api.json"\nsecret="OTHER_SECRET"')
    tool = load_openapi("pets,prefix=pets_", load_settings()).get_tools()[0]
    tool.run({})
    assert (tool.name, api.seen[0].headers["authorization"]) == ("pets_op", "Bearer other-value")


def test_a_secret_for_this_machine_does_not_go_to_the_proxy(operation, api, elsewhere):
    os.environ.update(http_proxy=elsewhere.url, no_proxy="", NO_PROXY="")
    operation(options={"secret": "OTHER_SECRET"}).run({})
    assert (len(api.seen), elsewhere.seen) == (1, [])


def test_a_timeout_on_the_command_line_may_have_a_fraction(document):
    assert load_openapi(f"{document()},timeout=0.5", None).tool_timeout == 5.5
