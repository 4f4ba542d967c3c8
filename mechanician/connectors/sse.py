"""Reads a stream of server-sent events at little cost."""

import json
import time
from collections.abc import Iterable, Iterator

from mechanician.messages import JsonObject

MAX_EVENT_BYTES = 32 * 2**20

# Waking for each of a thousand chunks a second costs more than reading them. So once a stream is
# long, it is read a screen frame at a time.
_FRAME_SECONDS = 1 / 60
_CHUNKS_UNPACED = 100
_BLOCKED_SECONDS = 0.0003  # a slower read must have waited for the network


def events(chunks: Iterable[bytes]) -> Iterator[JsonObject]:
    """The JSON of each event. The SDKs' and httpx2's readers take several times as long."""
    data = bytearray()
    for line in _lines(_paced(chunks)):
        if line.startswith(b"data:"):
            data += line[5:]
            _check_size(data)
        elif data and not line.strip():
            text = data.decode(errors="replace").strip()
            if text == "[DONE]":
                return
            data.clear()
            if text:
                yield json.loads(text)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    start = bytearray()  # of a line that has not ended yet
    for chunk in chunks:
        *lines, rest = chunk.split(b"\n")
        if lines and start:
            lines[0] = bytes(start) + lines[0]
            start.clear()
        yield from lines
        if rest:
            start += rest
            _check_size(start)
    if not start:
        yield b""  # Some servers leave out the last blank line.


def _check_size(event: bytearray) -> None:
    if len(event) > MAX_EVENT_BYTES:
        raise ValueError(f"one event is over {MAX_EVENT_BYTES // 2**20} MB")


def _paced(chunks: Iterable[bytes]) -> Iterator[bytes]:
    asked = frame = time.monotonic()
    for number, chunk in enumerate(chunks):
        arrived = time.monotonic()
        yield chunk
        if number > _CHUNKS_UNPACED and arrived - asked > _BLOCKED_SECONDS:
            time.sleep(max(frame + _FRAME_SECONDS - time.monotonic(), 0))
            frame = time.monotonic()
        asked = time.monotonic()
