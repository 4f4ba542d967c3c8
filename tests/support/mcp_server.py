"""A small MCP server of the 2025 handshake that misbehaves on request. It starts at once."""

import json
import os
import sys
import time

NAMES = ["echo", "pid", "variable", "fail", "die", "hang", "ignore", "picture", "files.read/all"]


def call(name, arguments):
    if name == "die":
        sys.exit(f"out of cheese {os.environ.get('API_TOKEN', '')}")
    if name == "hang":
        time.sleep(600)
    if name == "picture":
        return {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}
    text = {"pid": os.getpid(), "variable": os.environ.get(arguments.get("name", ""))}
    content = [{"type": "text", "text": json.dumps(text.get(name, arguments))}]
    return None if name == "ignore" else {"content": content, "isError": name == "fail"}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
            "instructions": "Handle with care.",
        }
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}))
    start = int(params.get("cursor", 0))
    common = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    page = {"tools": [{"name": name, **common} for name in NAMES[start : start + 4]]}
    return page | ({"nextCursor": str(start + 4)} if start + 4 < len(NAMES) else {})


def reply(message):
    if "id" not in message:
        return None
    head = {"jsonrpc": "2.0", "id": message["id"]}
    if message["method"] not in ("initialize", "tools/list", "tools/call"):
        return head | {"error": {"code": -32601, "message": "Unknown method"}}
    result = answer(message["method"], message.get("params") or {})
    return result and head | {"result": result}


if __name__ == "__main__":
    print("a banner that is not JSON", flush=True)
    print("a noisy log\n" * 20_000, file=sys.stderr)
    for line in sys.stdin:
        with open(os.environ.get("RECORD", os.devnull), "a") as record:  # noqa: PTH123
            record.write(line)
        if response := reply(json.loads(line)):
            print(json.dumps(response), flush=True)
    if "--linger" in sys.argv:
        time.sleep(600)
