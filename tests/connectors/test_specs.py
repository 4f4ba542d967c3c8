"""Choosing a connector, and where its key goes."""

import os
import subprocess
import sys

import pytest
from support.model_requests import ask, request
from support.model_server import ModelServer

from mechanician.connectors import OpenAIChatConnector, connect
from mechanician.connectors.providers import PROVIDERS
from mechanician.errors import InputError, MissingExtraError


@pytest.mark.parametrize(
    ("variables", "spec"),
    [
        ({}, "local"),
        ({"OPENAI_API_KEY": " ", "GOOGLE_API_KEY": "for maps"}, "local"),
        ({"OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": "k"}, "openai:gpt-6.2-sol"),
        ({"OPENAI_BASE_URL": "http://server.invalid", "OPENAI_MODEL_NAME": "x"}, "openai:x"),
        ({"ANTHROPIC_API_KEY": "k"}, "anthropic:claude-sonnet-5-6"),
        ({"GEMINI_API_KEY": "k"}, "gemini:gemini-flash-latest"),
        ({"OPENAI_API_KEY": "k", "MECHANICIAN_MODEL": " Ollama:qwen3:8B "}, "ollama:qwen3:8B"),
        ({"MECHANICIAN_MODEL": "react:ollama:phi"}, "react:ollama:phi"),
    ],
)
def test_the_default_follows_the_environment(variables, spec):
    os.environ.update(variables)
    assert connect().spec == connect(spec).spec == spec


@pytest.mark.parametrize(
    ("spec", "variables", "cure"),
    [
        ("gpt-6", {}, "PROVIDER:NAME"),
        ("react", {}, "react:ollama:NAME"),
        ("ollama", {}, "ollama:NAME"),
        ("openai", {}, "OPENAI_API_KEY"),
        ("mistral:m", {"OPENAI_API_KEY": "secret"}, "MISTRAL_API_KEY"),
        ("azure:m", {}, "AZURE_OPENAI_ENDPOINT"),
        ("openai", {"OPENAI_API_KEY": "secret\nX: y"}, "OPENAI_API_KEY"),
        ("openai", {"OPENAI_API_KEY": "“secret”"}, "OPENAI_API_KEY"),
        ("openai", {"OPENAI_BASE_URL": "server.invalid:8080"}, "OPENAI_BASE_URL"),
        ("openai", {"OPENAI_BASE_URL": "http://a:secret@[oops"}, "OPENAI_BASE_URL"),
        ("azure:m", {"AZURE_OPENAI_ENDPOINT": "https://a.invalid?key=secret"}, "base URL"),
        ("ollama:m", {"OLLAMA_HOST": "server.invalid:port"}, "OLLAMA_HOST"),
        ("ollama:m", {"MECHANICIAN_TIMEOUT": "5 minutes"}, "MECHANICIAN_TIMEOUT"),
    ],
)
def test_a_bad_setting_names_its_cure(spec, variables, cure):
    os.environ.update(variables)
    with pytest.raises(InputError, match=cure) as caught:
        connect(spec)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("spec", "value", "url"),
    [
        ("ollama", "", "http://127.0.0.1:11434/v1"),
        ("ollama", "0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("ollama", ":8000", "http://127.0.0.1:8000/v1"),
        ("ollama", "[::1]", "http://[::1]:11434/v1"),
        ("ollama", "https://box.invalid/ai/v1/", "https://box.invalid/ai/v1"),
        ("azure", "https://mine.invalid/", "https://mine.invalid/openai/v1"),
        ("azure", "https://mine.invalid/openai/v1/", "https://mine.invalid/openai/v1"),
    ],
)
def test_addresses_are_read_as_their_providers_write_them(spec, value, url):
    os.environ[PROVIDERS[spec].url_variable] = value
    assert connect(f"{spec}:m").endpoint.url == url


def test_openai_itself_is_spoken_to_in_responses():
    def path(**arguments):
        return OpenAIChatConnector(api_key="k", **arguments)._exchange(request()).path

    assert path() == path(base_url="https://eu.api.openai.com/v1") == "/responses"
    assert path(base_url="https://server.invalid/v1") == "/chat/completions"


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize("name", sorted(PROVIDERS.keys() - {"responses"}))
def test_a_server_is_sent_its_own_secrets_only(name, has_key):
    provider = PROVIDERS[name]
    for other in PROVIDERS.values():
        os.environ[other.key_variables[0]] = f"secret-{other.key_variables[0]}"
    if name != "openai":
        os.environ.update(OPENAI_ORG_ID="secret", OPENAI_PROJECT_ID="secret")
        os.environ.update(OPENAI_ADMIN_KEY="secret")
        os.environ["OPENAI_CUSTOM_HEADERS"] = "Authorization: secret\nX-Team: secret"
    own = os.environ.pop(provider.key_variables[0])
    with ModelServer("Hi") as server:
        os.environ[provider.url_variable] = server.root
        os.environ[provider.key_variables[0]] = f" {own}\r\n" * has_key
        ask(connect(f"{name}:m"))
    secrets = [value for value in server.requests[0].headers.values() if "secret" in value]
    assert secrets == [f"Bearer {own}"] * has_key


def test_a_server_on_this_machine_is_reached_without_the_proxy():
    with ModelServer() as proxy, ModelServer("Hi") as server:
        os.environ.update(http_proxy=proxy.root, no_proxy="", NO_PROXY="", OPENAI_ORG_ID="org")
        assert ask(OpenAIChatConnector("m", "key", server.url)).message.text == "Hi"
    assert "openai-organization" not in server.requests[0].headers


def test_connecting_imports_no_sdk():
    program = (
        "import sys; from mechanician.connectors import connect\n"
        "for spec in 'openai', 'anthropic', 'react:ollama:m': connect(spec)\n"
        "print({'openai', 'anthropic', 'httpx2', 'pydantic', 'ssl'} & set(sys.modules))"
    )
    os.environ.update(OPENAI_API_KEY="k", ANTHROPIC_API_KEY="k")
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_missing_sdk_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with ModelServer() as server:
        os.environ.update(server.environment("anthropic:m"))
        connector = connect()
        connector.warm_up()
        with pytest.raises(MissingExtraError, match="anthropic"):
            ask(connector)


def test_a_package_adds_a_connector_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "parrot.py").write_text(
        "from mechanician.connectors import Connector\n"
        "class Parrot(Connector):\n"
        "    def __init__(self, name): self.name = name\n"
        "    def stream(self, request): yield from ()\n"
    )
    info = tmp_path / "parrot-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: parrot\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[mechanician.connectors]\nparrot = parrot:Parrot\nbroken = parrot:Absent\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    connector = connect("parrot:grey:2")
    assert (connector.name, connector.spec) == ("grey:2", "parrot:grey:2")
    with pytest.raises(InputError, match="failed to load"):
        connect("broken")
    with pytest.raises(InputError, match="parrot"):
        connect("raven")


@pytest.mark.parametrize(("spec", "host"), [("openai:m", "api"), ("openrouter:m", "openrouter")])
def test_a_server_whose_name_begins_a_provider_s_needs_no_key(spec, host):
    os.environ[PROVIDERS[spec.partition(":")[0]].url_variable] = f"http://{host}:8000/v1"
    assert connect(spec).endpoint.host == host
