"""The three protocols, and ReAct, against llama.cpp's own server and a real, tiny model."""

import json

import pytest
from support.model_requests import WEATHER, ask, request

from mechanician.connectors import OpenAIChatConnector, tool_call
from mechanician.connectors.anthropic import AnthropicConnector
from mechanician.connectors.local.models import model_path, prepare_model
from mechanician.connectors.local.server import LlamaServer
from mechanician.connectors.providers import PROVIDERS
from mechanician.connectors.react import ReActConnector
from mechanician.errors import ContextOverflowError, ModelError
from mechanician.events import TextDelta
from mechanician.messages import AssistantMessage, ToolResult

pytestmark = pytest.mark.live
each_protocol = pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The model's own template has no tools, and llama.cpp derives its parser from the template.
TEMPLATE = """\
{%- if tools %}<|im_start|>system
Call one of these as <tool_call>{"name": NAME, "arguments": OBJECT}</tool_call>
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture(scope="module")
def server():
    list(prepare_model(MODEL))
    server = LlamaServer(model_path(MODEL), 1024, chat_template=TEMPLATE)
    try:
        server.wait()
        yield server
    finally:
        server.close()


def connector(server, protocol, tokens=60, key=None, **body):
    limit = "max_output_tokens" if protocol == "responses" else "max_tokens"
    body |= {limit: tokens, "temperature": 0}
    arguments = ("tiny", key or server.api_key, f"{server.url}/v1")
    if protocol == "messages":
        return AnthropicConnector(*arguments, extra_body=body)
    provider = PROVIDERS["responses" if protocol == "responses" else "openai"]
    return OpenAIChatConnector(*arguments, extra_body=body, provider=provider)


@each_protocol
def test_an_answer(server, protocol):
    model = connector(server, protocol)
    reply = ask(model, "What is the capital of France?", instructions="Be brief.", tools=())
    assert "Paris" in reply.message.text and reply.ending == "complete"
    assert reply.usage.input_tokens > 10 and reply.usage.output_tokens > 0


@each_protocol
def test_a_call_and_its_result(server, protocol):
    history = []  # So small a model calls a tool only by imitation.
    for city in "Oslo", "Lima":
        shown = tool_call(WEATHER.name, city=city)
        history += [f"Weather in {city}?", AssistantMessage("", (shown,))]
        history.append(ToolResult(shown.id, shown.name, "Sun"))
    history.append("Weather in Paris?")
    first = ask(connector(server, protocol), *history)
    (call,) = first.message.calls
    assert (call.name, json.loads(call.arguments)) == (WEATHER.name, {"city": "Paris"})
    result = ToolResult(call.id, call.name, "Heavy rain")
    second = ask(connector(server, protocol, 8), *history, first.message, result, tools_off=True)
    assert second.usage.input_tokens > first.usage.input_tokens and second.usage.cached_tokens


# llama.cpp's Responses calls a reply "completed" even when it is cut.
@pytest.mark.parametrize("protocol", ["chat", "messages"])
def test_the_output_limit(server, protocol):
    reply = ask(connector(server, protocol, 3), "Tell a long story.", tools=())
    assert reply.ending == "length" and reply.message.text


@each_protocol
def test_an_overflow_and_a_bad_key(server, protocol):
    with pytest.raises(ContextOverflowError):
        ask(connector(server, protocol), "1234567890" * 300)
    with pytest.raises(ModelError, match="refused the key"):
        ask(connector(server, protocol, key="not-the-key"))


def test_react_cuts_off_an_invented_observation(server):
    script = 'Action: get_weather\nAction Input: {"city": "Paris"}\nObservation: sun\n'
    model = connector(server, "chat", 200, grammar=f"root ::= {json.dumps(script)} [a-z ]*")
    *progress, reply = ReActConnector(model).stream(request("Rain in Paris?"))
    assert [call.arguments for call in reply.message.calls] == ['{"city": "Paris"}']
    assert not any(isinstance(event, TextDelta) for event in progress)
