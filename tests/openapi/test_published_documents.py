import json
import os

import pytest
from jsonschema import Draft202012Validator

from mechanician.tools.openapi import load_openapi

PET = {"name": "Bill", "photoUrls": ["u"], "tags": [{"id": 1}]}
USER = {"username": "sam"}
TICKET = {"ticketType": "general", "ticketDate": "2027-01-02", "email": "a@example.com"}
EVENT = {"name": "n", "location": "l", "eventDescription": "d", "dates": ["2027-01-02"], "price": 1}
QUERIES = {"queries": [{"query": "q", "filter": {"source": "chat"}}]}
BEARER, KEY = ("authorization", "Bearer user:word"), ("api_key", "user:word")
BASIC = ("authorization", "Basic dXNlcjp3b3Jk")

# For every operation: its arguments, then the request line, body and secrets that it must send.
REQUESTS = {
    "todo": {
        "getTodos": ({"username": "a b"}, "GET /todos/a%20b", None, BEARER),
        "addTodo": ({"username": "a", "todo": "é"}, "POST /todos/a", {"todo": "é"}, BEARER),
        "deleteTodo": (
            {"username": "a", "todo_idx": 0},
            "DELETE /todos/a",
            {"todo_idx": 0},
            BEARER,
        ),
    },
    "retrieval": {"query_query_post": (QUERIES, "POST /query", QUERIES, BEARER)},
    "museum": {
        "getMuseumHours": ({"page": 2, "limit": None}, "GET /museum-hours?page=2", None, BASIC),
        "createSpecialEvent": (EVENT, "POST /special-events", EVENT, BASIC),
        "listSpecialEvents": ({}, "GET /special-events", None, BASIC),
        "getSpecialEvent": ({"eventId": "e"}, "GET /special-events/e", None, BASIC),
        "updateSpecialEvent": (
            {"eventId": "e", "price": 2},
            *("PATCH /special-events/e", {"price": 2}, BASIC),
        ),
        "deleteSpecialEvent": ({"eventId": "e"}, "DELETE /special-events/e", None, BASIC),
        "buyMuseumTickets": (TICKET, "POST /tickets", TICKET, BASIC),
        "getTicketCode": ({"ticketId": "t"}, "GET /tickets/t/qr", None, BASIC),
    },
    "petstore": {
        "updatePet": (PET, "PUT /pet", PET, BEARER),
        "addPet": (PET, "POST /pet", PET, BEARER),
        "findPetsByStatus": ({"status": "sold"}, "GET /pet/findByStatus?status=sold", None, BEARER),
        "findPetsByTags": ({"tags": ["a", "b"]}, "GET /pet/findByTags?tags=a&tags=b", None, BEARER),
        "getPetById": ({"petId": 7.0}, "GET /pet/7", None, KEY),
        "updatePetWithForm": ({"petId": 7, "name": "&"}, "POST /pet/7?name=%26", None, BEARER),
        "deletePet": ({"petId": 7}, "DELETE /pet/7", None, BEARER, KEY),
        "uploadFile": ({"petId": 7, "body": "[1]"}, "POST /pet/7/uploadImage", [1], BEARER),
        "getInventory": ({}, "GET /store/inventory", None, KEY),
        "placeOrder": ({"complete": False}, "POST /store/order", {"complete": False}),
        "getOrderById": ({"orderId": 1}, "GET /store/order/1", None),
        "deleteOrder": ({"orderId": 1}, "DELETE /store/order/1", None),
        "createUser": (USER, "POST /user", USER),
        "createUsersWithListInput": ({"body": [USER]}, "POST /user/createWithList", [USER]),
        "loginUser": (USER, "GET /user/login?username=sam", None),
        "logoutUser": ({}, "GET /user/logout", None),
        "getUserByName": (USER, "GET /user/sam", None),
        "updateUser": ({"username": "old", "body": USER}, "PUT /user/old", USER),
        "deleteUser": (USER, "DELETE /user/sam", None),
    },
}


@pytest.mark.parametrize("name", REQUESTS)
def test_every_operation_sends_the_right_request(name, shared, api):
    os.environ["API_SECRET"] = "user:word"
    target = f"{shared}/openapi/{name}.yaml,server={api.url}/,secret=API_SECRET"
    tools = {tool.name: tool for tool in load_openapi(target, None).get_tools()}
    assert tools.keys() == REQUESTS[name].keys()
    for operation, (arguments, line, body, *secrets) in REQUESTS[name].items():
        spec = tools[operation].spec
        Draft202012Validator.check_schema(spec.parameters)
        assert spec.confirm != spec.read_only == line.startswith("GET")
        assert "api_key" not in spec.parameters["properties"]
        assert tools[operation].run(arguments) == "{}"
        seen = api.seen.pop()
        assert (f"{seen.method} {seen.target}", json.loads(seen.body or "null")) == (line, body)
        sent = [(key, seen.headers[key]) for key in ("authorization", "api_key")]
        assert [pair for pair in sent if pair[1]] == secrets, operation


def test_a_manifest_gives_the_instructions_and_moves_with_the_server(shared, api):
    api.routes["/openapi.yaml"] = (200, {}, (shared / "openapi/todo.yaml").read_bytes())
    tools = load_openapi(f"{shared}/openapi/ai-plugin.json,server={api.url}", None)
    assert tools.get_ai_instructions().startswith("Plugin for managing a TODO list")
    tools.get_tools()[0].run({"username": "sam"})
    assert api.seen[-1].target == "/todos/sam"


def test_operations_are_chosen_by_name_pattern_or_tag(shared, api):
    target = f"{shared}/openapi/petstore.yaml,operations=addPet,find*Tags,Store,server={api.url}"
    assert [tool.name for tool in load_openapi(f"{target},prefix=p_", None).get_tools()] == [
        *("p_addPet", "p_findPetsByTags", "p_getInventory", "p_placeOrder"),
        *("p_getOrderById", "p_deleteOrder"),
    ]
