import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import mcp_server
from support.api_server import ApiServer

from mechanician import TAGAI
from mechanician.connectors.scripted import ScriptedConnector, tool_call
from mechanician.errors import InputError, ToolError
from mechanician.settings import Settings, load_settings
from mechanician.tools.caller import Caller
from mechanician.tools.mcp import MCPAITools, load_mcp
from mechanician.tools.toolbox import Toolbox

ENTRY = {"command": sys.executable, "args": ["-S", mcp_server.__file__]}


@pytest.fixture
def start(monkeypatch):
    """Returns a function from tool name and arguments to the result."""
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.1)
    monkeypatch.setattr("mechanician.tools.mcp.connection.PROBE_SECONDS", 0.5)
    started = []

    def start(entry=ENTRY, **more):
        started.append(MCPAITools("test", entry | more))
        tools = {tool.name: tool for tool in started[-1].get_tools()}

        def call(name, /, **arguments):
            return asyncio.run(tools[name].run(arguments))

        call.tools, call.owner = tools, started[-1]
        return call

    yield start
    for each in started:
        each.close_tools()


def running(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


def test_the_official_time_server_in_a_chat(start):
    call = start({"command": sys.executable, "args": ["-m", "mcp_server_time"]})
    zones = {"source_timezone": "Asia/Tokyo", "time": "12:00", "target_timezone": "UTC"}
    for allow, told in [([], "Not run"), (["convert_time"], "T03:00:00")]:
        model = ScriptedConnector([tool_call("convert_time", **zones), "Done."])
        TAGAI(model, tools=call.owner, allow=allow).submit_prompt("When?")
        assert told in model.requests[1].messages[-1].content
    with pytest.raises(ToolError, match="Mordor"):
        call("get_current_time", timezone="Mordor")


def test_every_page_is_listed_and_every_tool_asks_first(start):
    call = start()
    assert [*call.tools] == [*mcp_server.NAMES[:-1], "files_read_all"]
    assert all(tool.spec.confirm and not tool.spec.read_only for tool in call.tools.values())
    assert call.owner.get_ai_instructions() == "Handle with care."
    assert call("files_read_all", a=1) == '{"a": 1}'
    assert json.loads(call("echo", a="\ud800")) == {"a": "\ufffd"}
    assert call("picture") == "[image image/png: not shown]"
    with pytest.raises(ToolError, match="why"):
        call("fail", why=1)


def test_tools_can_be_chosen_and_prefixed(start):
    assert [*start(tools=["p*"], prefix="my_").tools] == ["my_pid", "my_picture"]


def test_a_server_that_dies_is_an_error_and_starts_again(start):
    call = start(env={"API_TOKEN": "abcdef123"})
    first = call("pid")
    with pytest.raises(ToolError, match=r"test stopped.*out of cheese \[secret\]"):
        call("die")
    assert call("pid") != first


def test_a_server_is_replaced_after_a_timeout_only_if_it_is_stuck(start):
    call = start(timeout=0.5)
    first = call("pid")
    with pytest.raises(ToolError, match=r"no answer in 0\.5 seconds"):
        call("ignore")
    assert call("pid") == first
    with pytest.raises(ToolError, match="connects afresh"):
        call("hang")
    second = call("pid")
    call.owner.close_tools()
    assert first != second and not running(first) and not running(second)


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        ({"command": "./no-such-program"}, "No such file"),
        ({"args": ["-Sc", "1/0"]}, "Its log ends: .*ZeroDivisionError"),
        ({"args": ["-Sc", "import time; time.sleep(600)"]}, "no answer in 1 seconds"),
    ],
)
def test_a_server_that_cannot_start_says_why(start, monkeypatch, entry, told):
    monkeypatch.setattr("mechanician.tools.mcp.connection.START_SECONDS", 1)
    with pytest.raises(ToolError, match=f"test did not start: .*{told}"):
        start(**entry)


def test_a_server_gets_only_the_variables_named_and_cannot_echo_secrets(start):
    os.environ.update(OPENAI_API_KEY="sk-private", MY_TOKEN="abcdef123", PLACE="Hobbiton")
    call = start(env={"A": "${MY_TOKEN}", "B": "${PLACE}/${UNSET:-x}", "PORT": 80})
    values = [call("variable", name=name) for name in ("OPENAI_API_KEY", "A", "B", "PORT")]
    assert values == ["null", '"[secret]"', '"Hobbiton/x"', '"80"']


def test_http_sends_headers_and_recovers(start):
    def route(seen):
        if seen.method != "POST":
            return 405, {}, ""
        response = mcp_server.reply(json.loads(seen.body))
        return 200 if response else 202, {"content-type": "application/json"}, json.dumps(response)

    os.environ["ANYTHING"] = "abcdef123"
    with ApiServer() as api, ApiServer() as elsewhere:
        os.environ.update(http_proxy=elsewhere.url, no_proxy="", NO_PROXY="")
        api.routes["/mcp"] = route
        call = start({"url": f"{api.url}/mcp", "headers": {"X-Id": "${ANYTHING}"}})
        assert call("echo", a="abcdef123") == '{"a": "[secret]"}'
        assert {seen.headers["x-id"] for seen in api.seen} == {"abcdef123"}
        cut = (200, {"content-type": "application/json", "content-length": "99"}, "{")
        for fault in [(307, {"location": elsewhere.url}, ""), (500, {}, ""), cut]:
            api.routes["/mcp"] = fault
            with pytest.raises(ToolError):
                call("echo")
            api.routes["/mcp"] = route
            assert call("echo") == "{}"
        assert not elsewhere.seen
        api.routes["/mcp"] = (401, {}, "")
        with pytest.raises(ToolError, match=r"did not start: .*HTTP 401"):
            start({"url": f"{api.url}/mcp"})


def test_a_program_s_server_is_lazy_silent_outlives_ctrl_c_and_ends_with_it():
    entry = ENTRY | {"args": [*ENTRY["args"], "--linger"]}
    program = f"""
import os, signal, sys, time
from mechanician.tools.mcp import MCPAITools
tools = MCPAITools("test", {entry!r})
assert not {{"mcp", "asyncio", "pydantic"}} & sys.modules.keys()
import mcp.client.stdio
mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT = 0.1
import asyncio
pid = lambda arguments: asyncio.run(tools.get_tools()[1].run(arguments))
first = pid({{}})
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(os.getpid(), {signal.SIGINT.value})
assert pid({{}}) == first
print(first)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, start_new_session=True
    )
    assert done.stderr == ""
    assert not running(done.stdout)


def test_servers_are_found_in_settings_then_in_mcp_json(home):
    home.mkdir()
    servers = {"a": ENTRY | {"prefix": "json_", "disabled": False}, "b": ENTRY | {"prefix": "b_"}}
    (home / "mcp.json").write_text(json.dumps({"mcpServers": servers}), encoding="utf-16")
    toml = "".join(f"{key} = {json.dumps(value)}\n" for key, value in ENTRY.items())
    (home / "config.toml").write_text(f"[mcpServers.a]\n{toml}")
    for name, first in [("a", "echo"), ("b", "b_echo")]:
        tools = load_mcp(name, load_settings())
        assert tools.get_tools()[0].name == first
        tools.close_tools()


def test_an_untrusted_project_s_server_is_unknown(tmp_path):
    (tmp_path / "work/mechanician.toml").write_text('[mcpServers.a]\ncommand = "true"')
    with pytest.raises(InputError, match="No MCP server is called 'a'"):
        load_mcp("a", load_settings())


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        ("npx", "either a `command` or a `url`"),
        ({"command": "a", "args": "b c"}, "args must be a list"),
        ({"command": "${UNSET}"}, r"\$\{UNSET\}, which is not set"),
        ({"command": "a", "timeout": 0}, "timeout must be"),
    ],
)
def test_a_bad_entry_is_explained(entry, told):
    with pytest.raises(InputError, match=told):
        load_mcp("a", Settings(mcp_servers={"a": entry}))


def soon(condition):
    deadline = time.monotonic() + 15
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_a_cancelled_call_is_cancelled_at_the_server_which_goes_on(start):
    seen = Path("seen.jsonl").absolute()
    call = start(env={"RECORD": str(seen)})
    first, toolbox = call("pid"), Toolbox(call.owner)
    toolbox.finish_starting()
    under_way = toolbox.tools["ignore"].start(tool_call("ignore"), {}, Caller())
    assert soon(lambda: '"ignore"' in seen.read_text())
    under_way.abandon("Stopped.")
    assert soon(lambda: "notifications/cancelled" in seen.read_text())
    assert call("pid") == first


def test_a_server_that_ignores_the_end_of_its_input_ends_with_a_killed_program():
    entry = ENTRY | {"args": [*ENTRY["args"], "--linger"]}
    program = f"""
import os
from mechanician.connectors import tool_call
from mechanician.tools.mcp import MCPAITools
from mechanician.tools.toolbox import Toolbox
toolbox = Toolbox(MCPAITools("test", {entry!r}))
toolbox.finish_starting()
print(toolbox.run(tool_call("pid")).content, flush=True)
os.kill(os.getpid(), {signal.SIGKILL.value})
"""
    pid = int(subprocess.run([sys.executable, "-c", program], capture_output=True).stdout)
    try:
        assert soon(lambda: not running(pid))
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
