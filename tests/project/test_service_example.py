"""examples/service, as a real server in front of a scripted model."""

import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from support.command import ROOT
from support.model_server import Step, call

from mechanician.notepads import open_notepad


@pytest.fixture
def client(model):
    with socket.create_server(("127.0.0.1", 0), backlog=100) as listener:
        folder, descriptor = ROOT / "examples" / "service", listener.fileno()
        options = ["--app-dir", folder, "--fd", str(descriptor), "--log-level", "warning"]
        command = [sys.executable, "-m", "uvicorn", "service:app", *options]
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with subprocess.Popen(command, pass_fds=[descriptor], stderr=subprocess.PIPE) as server:
            try:
                with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
                    yield client
            finally:
                server.terminate()
            assert b"Traceback" not in server.communicate(timeout=30)[1]


def lines(client, user, text):
    with client.stream("POST", "/messages", json={"text": text}, headers={"User": user}) as reply:
        yield from map(json.loads, reply.iter_lines())


def test_fifty_users_at_once_see_nothing_of_each_others(client, model):
    def reply(request):
        words = re.findall(r"word\d+x", request.raw.decode())
        if request.last["role"] == "tool":
            return Step(" ".join(sorted(set(words))), delay=0.002)
        if "search" in request.last["content"]:
            return call("search_chats", query="my word")
        return call("create_note", name="word", value=words[-1])

    def talk(number):
        messages = (f"My word is word{number}x", "Now search")
        return [line for text in messages for line in lines(client, f"u{number}", text)]

    model.then = reply
    with ThreadPoolExecutor(50) as pool:
        for number, seen in enumerate(pool.map(talk, range(50))):
            assert set(re.findall(r"word\d+x", json.dumps(seen))) == {f"word{number}x"}
            assert seen.count({"status": "complete"}) == 2
            assert {"receipt": f"noted word: word{number}x (user-u{number})"} in seen
    assert all(len(set(re.findall(rb"word\d+x", each.raw))) == 1 for each in model.requests)


@pytest.mark.parametrize(("decision", "left"), [("once", 0), ("no", 1)])
def test_only_its_own_user_can_approve_a_call(client, model, decision, left):
    open_notepad("user-frodo").create_note("home", "Bree")
    model.add(call("delete_notepad"))
    answer = lines(client, "frodo", "Wipe my notes")
    assert next(answer)["approve"] == "delete_notepad"
    for user, status in (("sam", 409), ("frodo", 200)):
        reply = client.post("/approval", json={"decision": decision}, headers={"User": user})
        assert reply.status_code == status
    assert list(answer)[-1] == {"status": "complete"}
    assert open_notepad("user-frodo").count() == left


def test_a_client_that_disconnects_stops_its_request(client, model):
    model.add(Step("Once upon", ending="stall"))
    answer = lines(client, "frodo", "A story")
    assert next(answer)["text"].startswith("Once")
    answer.close()
    assert model.hung_up.wait(20)
    assert list(lines(client, "frodo", "Hello"))[-1] == {"status": "complete"}
    assert b"Once" in model.requests[-1].raw
