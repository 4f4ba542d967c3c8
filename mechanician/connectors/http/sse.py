"""Reads a stream of server-sent events at little cost."""

import json
import time
from collections.abc import Iterable, Iterator

from mechanician.messages import JsonObject

MAX_STREAM_BYTES = 100_000_000  # 128,000 tokens take about 40 MB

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
        elif data and not line.strip():
            text = data.decode(errors="replace").strip()
            if text == "[DONE]":
                return
            data.clear()
            if text:
                yield json.loads(text)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    start = bytearray()  # of a line that has not ended yet
    size = 0
    for chunk in chunks:
        if (size := size + len(chunk)) > MAX_STREAM_BYTES:
            raise ValueError(f"it is over {MAX_STREAM_BYTES // 10**6} MB")
        *lines, rest = chunk.split(b"\n")
        if lines and start:
            lines[0] = bytes(start) + lines[0]
            start.clear()
        yield from lines
        start += rest
    if not start:
        yield b""  # Some servers leave out the last blank line.


def _paced(chunks: Iterable[bytes]) -> Iterator[bytes]:
    asked = frame = time.monotonic()
    for number, chunk in enumerate(chunks):
        arrived = time.monotonic()
        yield chunk
        if number > _CHUNKS_UNPACED and arrived - asked > _BLOCKED_SECONDS:
            time.sleep(max(frame + _FRAME_SECONDS - time.monotonic(), 0))
            frame = time.monotonic()
        asked = time.monotonic()
