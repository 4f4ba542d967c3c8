import os
import re
import subprocess
from contextlib import contextmanager

import httpx2
import pytest
from support.command import COMMAND, mechanician

from mechanician.errors import ToolError
from mechanician.tools.openapi import load_openapi

BODY = {"points": [{"x": 1}]}


@contextmanager
def serving(folder, *arguments):
    """Yields the URL, and the token if one was shown."""
    with subprocess.Popen(
        [COMMAND, "serve", "plugin", "--port", "0", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        cwd=folder,
        env={"PATH": os.environ["PATH"], "MECHANICIAN_HOME": str(folder)},
    ) as server:
        try:
            log = ""
            while "Listening" not in log:
                log += server.stderr.readline() or pytest.fail(log)
            token = re.search(r"TOKEN=(\S+)", log)
            yield re.search(r"http://[\d.]+:\d+", log)[0], token and token[1]
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0


@pytest.fixture(scope="module")
def plugin(tmp_path_factory, tool_file):
    with serving(tmp_path_factory.mktemp("plugin"), "-t", tool_file, "-n", "frodo") as served:
        yield served


@pytest.fixture
def client(plugin):
    url, token = plugin
    with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}) as client:
        yield client


def test_our_own_client_uses_it(plugin):
    url, os.environ["TOKEN"] = plugin
    owner = load_openapi(f"{url},secret=TOKEN", None)
    tools = {tool.name: tool.run for tool in owner.get_tools()}
    assert "Your notepad" in owner.get_ai_instructions()
    assert "launch" not in tools
    assert tools["shift"](BODY | {"by": 2}) == '[{"x":3}]'
    tools["create_note"]({"name": "home", "value": {"place": "Bag End"}})
    assert "Bag End" in tools["list_notes"]({})
    with pytest.raises(ToolError, match="'x' is a required property"):
        tools["shift"]({"points": [{}]})
    with pytest.raises(ToolError, match=r"HTTP 400.*no note named"):
        tools["get_note"]({"note_name": "nothing"})


@pytest.mark.parametrize(
    ("name", "request_parts", "status"),
    [
        ("shift", {"json": BODY}, 200),
        ("shift", {"json": BODY, "headers": {"Authorization": ""}}, 401),
        ("shift", {"json": BODY, "headers": {"Authorization": "Bearer é".encode()}}, 401),
        ("shift", {"json": BODY, "headers": {"Host": "site.example"}}, 403),
        ("shift", {"json": BODY, "headers": {"Origin": "https://site.example"}}, 403),
        ("launch", {}, 404),
        ("shift", {"content": b"{"}, 400),
        ("shift", {"content": b"[]"}, 400),
        ("shift", {"content": b"\xff"}, 400),
        ("shift", {"content": b" " * 1_000_001}, 413),
        ("shift", {"content": [b" " * 500_001] * 2}, 413),
    ],
)
def test_statuses(client, name, request_parts, status):
    assert client.post(f"/tools/{name}", **request_parts).status_code == status


def test_the_description_needs_no_token_but_is_not_for_web_pages(plugin):
    url, token = plugin
    with httpx2.Client(base_url=url) as client:
        for path in ("/.well-known/ai-plugin.json", "/openapi.json"):
            text = client.get(path).raise_for_status().text
            assert "bearer" in text and token not in text
            assert client.get(path, headers={"Host": "site.example"}).status_code == 403


def test_a_port_in_use_is_explained(plugin):
    done = mechanician("serve", "plugin", "--port", plugin[0].rpartition(":")[2])
    assert done.returncode == 1 and "Choose another with --port" in done.stderr


def test_no_token_and_an_allowed_tool(tmp_path, tool_file):
    with serving(tmp_path, "-t", tool_file, "--no-token", "--allow", "launch") as (url, token):
        tools = {tool.name: tool.run for tool in load_openapi(url, None).get_tools()}
        assert (token, [*tools]) == (None, ["shift", "chatter", "launch"])
        assert tools["launch"]({}) == "launched"
