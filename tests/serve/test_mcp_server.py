import asyncio
import json
import os
import subprocess
from pathlib import Path

from support.command import COMMAND, mechanician

from mechanician.notepads import open_notepad
from mechanician.tools.mcp import MCPAITools


def test_the_sdk_s_client_shares_a_notepad_with_us():
    entry = {
        "command": COMMAND,
        "args": ["-n", "frodo", "serve", "mcp"],
        "env": {"MECHANICIAN_HOME": os.environ["MECHANICIAN_HOME"]},
    }
    client = MCPAITools("memory", entry)
    try:
        tools = {tool.name: tool.run for tool in client.get_tools()}
        assert "delete_notepad" not in tools
        assert "Call list_notes" in client.get_ai_instructions()
        asyncio.run(tools["create_note"]({"name": "home", "value": {"place": "Bag End"}}))
        with open_notepad("frodo") as store:
            assert store.get_note("home").value == {"place": "Bag End"}
            store.create_note("friend", "Sam")
        assert "Sam" in asyncio.run(tools["search_notes"]({"query": "friend"}))
    finally:
        client.close_tools()


def test_stdout_holds_only_the_protocol_whatever_tools_print(tool_file):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([COMMAND, "serve", "mcp", "-t", tool_file], text=True, **pipes) as server:

        def ask(method, **params):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]

        client = {"name": "test", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin)
        assert [tool["name"] for tool in ask("tools/list")["tools"]] == ["shift", "chatter"]
        assert ask("tools/call", name="chatter")["content"][0]["text"] == "read ''"
        assert ask("tools/call", name="launch")["isError"]
        assert ask("tools/call", name="shift", arguments={"points": 1})["isError"]
        rest, log = server.communicate(timeout=60)
    assert (server.returncode, rest) == (0, "")
    assert all(words in log for words in ("below Python", "from a child", "leaving"))


def test_requests_under_way_are_answered_after_stdin_closes():
    client = {"name": "test", "version": "1"}
    start = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    sleep = {"name": "nap", "arguments": {}}
    messages = [
        {"id": 1, "method": "initialize", "params": start},
        {"method": "notifications/initialized"},
        {"id": "kept", "method": "tools/call", "params": sleep},
        {"id": 3, "method": "tools/call", "params": sleep},
        {"method": "notifications/cancelled", "params": {"requestId": 3}},
    ]
    Path("nap.py").write_text("import time\ndef nap(): time.sleep(0.2); return 'awake'")
    lines = "".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in messages)
    done = mechanician("serve", "mcp", "-t", "nap.py", stdin=f"{lines}not JSON\n", timeout=60)
    replies = {each.get("id"): each for each in map(json.loads, done.stdout.splitlines())}
    assert replies["kept"]["result"]["content"][0]["text"] == "awake"
    assert done.returncode == 0
