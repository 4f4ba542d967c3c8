import json
import tomllib
from pathlib import Path

import pytest

from mechanician.backup.keys import settings_without_keys

SERVER = "[mcpServers.a]\n"
WITH_KEYS = [
    SERVER + 'env = { GITHUB_TOKEN = "hunter22", TZ = "UTC" }',
    SERVER + "env.PASSWORD = 4711",
    SERVER + 'env.TOKEN = "${TOKEN:-hunter22}"',
    SERVER + 'env.DATABASE = "postgres://admin:hunter22@host/db"',
    SERVER + 'env.DATABASE = "postgres://admin:p@hunter22@host/db"',
    SERVER + 'env.DATABASE = "Server=db;Password=hunter22;"',
    SERVER + 'env.OTHER = "ghp_hunter22aaaaaaaaaaaaaaaaaaaa"',
    SERVER + 'env.OPTIONS = \'{"token": "hunter22"}\'',
    SERVER + 'headers = { Authorization = "Bearer hunter22" }',
    SERVER + '[mcpServers.a.headers]\nX-Tenant = "hunter22"',
    SERVER + 'url = "https://example.com/mcp?a=1&api_key=hunter22"',
    SERVER + 'url = "https://example.com/s/Zmhunter22Q4YWJjZGVmZ2hpams/mcp"',
    SERVER + 'args = ["--api-key", "hunter22", "--port", "80"]',
    SERVER + 'args = [\n  "--token=hunter22", # old: token=4711\n]',
    SERVER + 'args = ["-e", "API_KEY=hunter22"]',
    SERVER + "args = ['KEY=\"a token=b hunter22\"']",
    SERVER + 'args = ["--header", "Authorization: Basic hunter22"]',
    SERVER + '# env = { API_KEY = "hunter22" }',
    SERVER + '# url = "https://me:hunter22@example.com"',
    SERVER + '# args = ["--api-key", "hunter22"]',
    'tools = ["weather", "mcp:server --password hunter22", "openapi:a.json,secret=hunter22"]',
    '[openapi.a]\nsecret = "hunter22"',
    '[openapi.a]\nsecret = { basic = "me:hunter22" }',
    '[openapi.a]\nserver = "https://me:hunter22@example.com"',
    '[mcpServers.a]\ncommand = "a"\n[openapi.b]\n[mcpServers.a.env]\nKEY = "hunter22"',
]
WITHOUT_KEYS = """# My settings
model = "anthropic:claude-sonnet-4-5-20250929"
context_tokens = 8000
notepads = ["keys", "passwords"]
tools = ["openapi:a.json,secret=PET_KEY", "/home/frodo/tools.py"]

[mcpServers.auth]
command = "npx"
args = ["-y", "@modelcontextprotocol/server-filesystem", "--token", "${TOKEN}"]
env = { API_KEY = "${MY_KEY}", TZ = "Europe/London" }
headers = { Authorization = "Bearer ${TOKEN}", Accept = "application/json" }

[openapi.pets]
document = "https://example.com/openapi.json#top"
secret = "PET_KEY"
"""


@pytest.mark.parametrize("text", WITH_KEYS)
def test_a_key_is_left_out_and_its_place_is_named(text):
    Path("config.toml").write_text(text)
    data, places = settings_without_keys(Path("config.toml"))
    assert places and b"hunter22" not in data and b"4711" not in data
    assert tomllib.loads(data.decode()).keys() == tomllib.loads(text).keys()


def test_settings_without_keys_are_kept_to_the_byte():
    Path("config.toml").write_text(WITHOUT_KEYS)
    assert settings_without_keys(Path("config.toml")) == (WITHOUT_KEYS.encode(), [])


def test_mcp_json_loses_only_its_keys():
    server = {"command": "a", "env": {"API_KEY": "hunter22", "TZ": "UTC"}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"a": server}}))
    data, places = settings_without_keys(Path("mcp.json"))
    server["env"]["API_KEY"] = "${LEFT_OUT_OF_BACKUP}"
    assert json.loads(data) == {"mcpServers": {"a": server}}
    assert places == ["mcpServers.a.env.API_KEY"]
