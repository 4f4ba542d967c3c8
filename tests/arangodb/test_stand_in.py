"""The stand-in answers as the real server was recorded to, or not at all."""

import json

import pytest
import requests
from support.arango_server import PASSWORD, ArangoServer, Collection

# The recordings leave out their set-up: whether `products` syncs, and what it holds.
READ = {"doc1": {"hello": "world"}, "doc2": {"say": "hi to mom"}}
STARTING_STATES = {
    "RestCollectionCreateCollection": None,
    "RestDatabaseDrop": None,
    "RestDocumentHandlerPostAccept1": (False, {}),
    "RestDocumentHandlerPostBadJson1": (False, {}),
    "RestDocumentHandlerPostBadJsonMulti": (False, {}),
    "RestDocumentHandlerPostMulti1": (False, {}),
    "RestDocumentHandlerPostCreate1": (True, {}),
    "RestDocumentHandlerPostOverwrite": (True, {}),
    "RestDocumentHandlerPostUnknownCollection1": None,
    "RestDocumentHandlerPostWait1": (False, {}),
    "RestDocumentHandlerReadMultiDocument": (False, READ),
}


@pytest.fixture
def examples(shared):
    recorded = json.loads((shared / "arangodb-examples.json").read_text())["examples"]
    return {each["name"].removesuffix("_single"): each["exchanges"] for each in recorded}


def send(server, method, path, user="root", **request):
    data = request.pop("text", None)
    return requests.request(method, server.url + path, auth=(user, PASSWORD), data=data, **request)


def prepare(server, state):
    server.databases = {"_system": {}, "example": {}}
    if state:
        server.databases["_system"]["products"] = Collection(always_sync=state[0])
        for key, fields in state[1].items():
            send(server, "POST", "/_api/document/products", json={"_key": key, **fields})


def masked(body):
    """Without what varies from run to run, or is the JSON parser's own wording."""
    if isinstance(body, list):
        return [masked(each) for each in body]
    varying = ["_rev", "_oldRev"]
    varying += ["_id", "_key"] if body.get("_key", "").isdigit() else []
    varying += ["errorMessage"] if body.get("errorNum") == 600 else []
    return {name: "…" if name in varying else value for name, value in body.items()}


def test_every_recorded_request_gets_the_recorded_answer_or_is_rejected(server, examples):
    answered = []
    for name, exchanges in examples.items():
        prepare(server, STARTING_STATES.get(name))
        for exchange in exchanges:
            reply, recorded = send(server, **exchange["request"]), exchange["response"]
            if reply.status_code == 501:
                break
            expected = masked(recorded["json"])
            if exchange["request"]["path"] == "/_api/collection":
                expected = {field: expected[field] for field in reply.json()}
            assert (reply.status_code, masked(reply.json())) == (recorded["status"], expected), name
            answered.append(name)
    assert sorted(answered) == sorted(STARTING_STATES)
    server.rejected.clear()


@pytest.mark.parametrize(
    ("ours", "recorded"),
    [
        (
            ("PUT", "/_api/document/products?onlyget=true", ["absent"]),
            "RestDocumentHandlerDeleteDocumentUnknownMulti",
        ),
        (("POST", "/_api/database", {"name": "new"}), "RestDatabaseCreate"),
    ],
)
def test_answers_match_the_nearest_recording(server, examples, ours, recorded):
    prepare(server, (False, {}))
    body = send(server, *ours[:2], json=ours[2]).json()
    expected = examples[recorded][0]["response"]["json"]
    assert body == (expected[:1] if isinstance(body, list) else expected)


@pytest.mark.parametrize(
    "path", ["/_api/cursor", "/_api/document/products?overwriteMode=ignore", "/_api/version"]
)
def test_an_unknown_request_fails_the_test_that_made_it(path):
    with pytest.raises(AssertionError), ArangoServer() as server:
        prepare(server, (False, {}))
        status = send(server, "POST", path, json={}).status_code
    assert status == 501


def test_a_restart_keeps_only_what_was_synced(server):
    prepare(server, (False, {}))
    send(server, "POST", "/_api/document/products?waitForSync=true", json={"_key": "kept"})
    send(server, "POST", "/_api/document/products", json={"_key": "lost"})
    server.stop()
    with pytest.raises(requests.ConnectionError):
        send(server, "PUT", "/_api/document/products?onlyget=true", json=[])
    server.start()
    found = send(server, "PUT", "/_api/document/products?onlyget=true", json=["kept", "lost"])
    assert [each.get("_key") for each in found.json()] == ["kept", None]


@pytest.mark.parametrize(
    ("right", "statuses"),
    [
        ("none", [401, 401, 401]),
        ("read", [200, 403, 403]),
        ("write", [200, 202, 403]),
        ("administrate", [200, 202, 200]),
    ],
)
def test_rights(server, right, statuses):
    prepare(server, (False, {}))
    server.users["sam"] = (PASSWORD, {"_system": right})
    replies = [
        send(server, "PUT", "/_api/document/products?onlyget=true", "sam", json=[]),
        send(server, "POST", "/_api/document/products", "sam", json={}),
        send(server, "POST", "/_api/collection", "sam", json={"name": "other"}),
    ]
    assert [reply.status_code for reply in replies] == statuses
