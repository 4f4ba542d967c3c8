import pytest

TOOLS = '''
import atexit, os, subprocess, sys
from dataclasses import dataclass
from mechanician import tool

print("loading")
os.write(1, b"loading, below Python\\n")
atexit.register(print, "leaving")

@dataclass
class Point:
    x: int

@tool
def shift(points: list[Point], by: int = 1):
    """Move points."""
    return [Point(each.x + by) for each in points]

@tool
def chatter():
    """Print in every way, and read stdin."""
    print("from Python", flush=True)
    subprocess.run(["echo", "from a child"])
    return f"read {sys.stdin.read()!r}"

@tool(confirm=True)
def launch():
    """Needs approval."""
    return "launched"
'''


@pytest.fixture(scope="session")
def tool_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "served_tools.py"
    path.write_text(TOOLS)
    return str(path)
