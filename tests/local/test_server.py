"""The real llama.cpp, running a made-up model."""

import json
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

import pytest
from support import tiny_model

from mechanician.connectors.local import LocalConnector, documents, server
from mechanician.connectors.local.decide import _pick_action
from mechanician.connectors.local.reply import truthful_grammar
from mechanician.errors import ContextOverflowError, ModelError, RequestRejectedError
from mechanician.events import TextDelta
from mechanician.messages import Image, Request, ToolSpec, UserMessage

HELLO = Request((UserMessage("Hello"),), temperature=0)
SHAPE = {
    "type": "object",
    "properties": {"size": {"enum": ["S", "M"]}, "gift": {"type": "boolean"}},
    "required": ["size", "gift"],
    "additionalProperties": False,
}
ORDER = ToolSpec("order", "Order a shirt.", SHAPE)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model.write_gguf(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def connector(model):
    with pytest.MonkeyPatch.context() as patch, closing(LocalConnector(str(model))) as connector:
        patch.setenv("MECHANICIAN_CACHE", str(model.parent))
        patch.setattr(server, "MAX_REPLY_TOKENS", 200)
        connector.warm_up()
        yield connector


def ask_without_key(url, method, path):
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=30)) as connection:
        connection.request(method, path, '{"prompt": "a"}', {"Origin": "http://page.test"})
        return connection.getresponse()


def test_a_reply_streams_and_can_be_abandoned(connector):
    events = connector.stream(HELLO)
    next(event for event in events if isinstance(event, TextDelta))
    events.close()
    *deltas, reply = connector.stream(HELLO)
    assert "".join(delta.text for delta in deltas) == reply.message.text != ""
    assert connector.context_tokens == 2048


def test_a_schema_binds_even_a_model_that_writes_nonsense(connector):
    *_, reply = connector.stream(replace(HELLO, schema=SHAPE, tools=(ORDER,)))
    assert json.loads(reply.message.text).keys() == {"size", "gift"}


def test_the_action_is_one_of_those_offered(connector):
    tools = (ORDER, replace(ORDER, name="order_more"))
    with pytest.raises(StopIteration) as end:
        picking = _pick_action(connector._server, tools, 'a "shirt"\nAction: other')
        while True:
            next(picking)
    action, likelihood = end.value.value
    assert action in ["order", "order_more", *documents.own_actions(tools)]
    assert 0 <= likelihood < 0.5


def test_the_reply_grammar_allows_only_given_figures(connector):
    eager = [[character, 30] for character in "0123456789<{"]
    grammar = truthful_grammar("12 or 07")
    text = connector._server.complete("A", "b", grammar=grammar, logit_bias=eager, n_predict=40)
    figures = "".join(c if c in "0123456789<{" else " " for c in text["content"]).split()
    assert figures and set(figures[:-1]) <= {"12", "07", "7"}


def test_overflow_and_images_are_refused(connector):
    with pytest.raises(ContextOverflowError, match="too long"):
        list(connector.stream(Request((UserMessage("word " * 1000),))))
    with pytest.raises(RequestRejectedError, match="images"):
        list(connector.stream(Request((UserMessage("Look", (Image("image/png", "AA=="),)),))))


def test_the_port_needs_the_key_and_allows_no_web_page(connector):
    url = connector._server.url
    assert url.startswith("http://127.0.0.1:")
    paths = ["/completion", "/v1/chat/completions", "/v1/messages", "/slots/0?action=erase"]
    for method, path in [*(("POST", path) for path in paths), ("GET", "/slots"), ("GET", "/props")]:
        assert ask_without_key(url, method, path).status == 401
    assert not ask_without_key(url, "OPTIONS", paths[0]).getheader("Access-Control-Allow-Origin")


def test_a_prefix_is_read_once_and_a_damaged_copy_is_replaced(connector, monkeypatch):
    llama, first, second = connector._server, "one " * 50, "two " * 50
    expected = llama.complete(first, "secret", n_predict=5)["content"]
    llama.complete(second, "x", n_predict=1)
    again = llama.complete(first, "secret", n_predict=5)
    assert (again["content"], again["timings"]["prompt_n"]) == (expected, len("secret"))
    llama._state_file(second).write_bytes(b"damaged")
    llama.complete(second, "x", n_predict=1)
    assert llama._state_file(second).stat().st_size == llama._state_file(first).stat().st_size
    monkeypatch.setattr(server, "MAX_PROMPT_CACHE_BYTES", llama._state_file(first).stat().st_size)
    llama.complete("three", "x", n_predict=1)
    assert [llama.has_read(each) for each in (first, second, "three")] == [False, False, True]


def test_an_interrupted_reading_goes_on(connector):
    llama, prefix = connector._server, "four " * 300
    reading = llama.read(prefix)
    assert next(reading) == 0
    reached = next(reading)
    assert next(llama.read(prefix)) == reached > 0


def test_priming_reads_the_tools_and_a_dead_server_is_replaced(model):
    with closing(LocalConnector(str(model))) as connector:
        connector.warm_up()
        connector.prime(Request((), tools=(ORDER,)))
        assert connector._server.has_read(documents.action_prefix((ORDER,)))
        connector._server._process.kill()
        connector._server._process.wait()
        *_, reply = connector.stream(replace(HELLO, schema=SHAPE))
        assert reply.ending == "complete"


def test_a_template_with_tools_gets_them_natively(tmp_path):
    listing = "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
    model = tiny_model.write_gguf(tmp_path, listing + tiny_model.CHAT_TEMPLATE)
    wordy = replace(ORDER, description="Order a shirt. " * 200)
    with closing(LocalConnector(str(model))) as connector:
        with pytest.raises(ContextOverflowError):  # Only a native request holds it whole.
            list(connector.stream(replace(HELLO, tools=(wordy,))))
        assert connector._server.calls_tools


def test_a_file_that_is_no_model_gives_one_line_and_no_logs(tmp_path, capfd):
    (tmp_path / "bad.gguf").write_text("not a model")
    connector = LocalConnector(str(tmp_path / "bad.gguf"))
    with closing(connector), pytest.raises(ModelError, match=r"cannot load .*bad\.gguf: .*magic"):
        list(connector.stream(HELLO))
    assert capfd.readouterr() == ("", "")


def test_the_server_ends_with_a_program_that_is_killed(model):
    code = (
        "import os, pathlib, sys; from mechanician.connectors.local.server import LlamaServer;"
        "server = LlamaServer(pathlib.Path(sys.argv[1]));"
        "print(server._process.stdout.readline(), flush=True); os._exit(9)"
    )
    url = subprocess.run([sys.executable, "-c", code, model], capture_output=True, text=True).stdout
    with pytest.raises(ConnectionError):
        for _ in range(600):
            ask_without_key(url.strip(), "GET", "/health")
            time.sleep(0.05)
