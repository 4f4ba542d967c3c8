"""An HTTP client whose requests end as soon as they are cancelled. This imports httpx2."""

import socket
import ssl
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any, cast

import httpx2

from mechanician.cancelling import on_cancel
from mechanician.web.addresses import is_direct

KEEP_ALIVE_SECONDS = 60  # long enough to read an answer and type a reply
MAX_IDLE_LINES = 20


def new_client(timeout: httpx2.Timeout | float) -> httpx2.Client:
    """It follows no redirect, and passes over the environment's proxy for this machine."""
    return httpx2.Client(timeout=timeout, transport=_Lines(), trust_env=False)


def hang_up(connection: socket.socket | None) -> None:
    """End another thread's wait on a socket, which closing it would not."""
    if connection:
        with suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath any TLS


class _Line:
    """One connection. A shared pool would not say which socket a request is waiting on."""

    def __init__(self, context: ssl.SSLContext, direct: bool) -> None:
        limits = httpx2.Limits(max_connections=1, keepalive_expiry=KEEP_ALIVE_SECONDS)
        self.client = httpx2.Client(verify=context, trust_env=not direct, limits=limits)
        self.hung_up = False
        self._socket: socket.socket | None = None

    def hang_up(self) -> None:
        self.hung_up = True
        hang_up(self._socket)

    def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")
            if self.hung_up:
                self.hang_up()


class _Lines(httpx2.BaseTransport):
    """Gives each request a line of its own, and keeps idle ones for the next."""

    def __init__(self) -> None:
        self._idle: dict[tuple[str, bool], list[_Line]] = defaultdict(list)
        self._lock = threading.Lock()
        self._closed = False

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        route = (request.url.scheme, is_direct(str(request.url)))
        with ExitStack() as ending:
            line = self._take(route)
            ending.callback(self._put_back, route, line)
            ending.enter_context(on_cancel(line.hang_up))
            request.extensions["trace"] = line.trace
            response = line.client.send(request, stream=True, auth=httpx2.Auth())
            ending.callback(response.close)
            return httpx2.Response(
                response.status_code,
                headers=response.headers,
                stream=_Body(cast(httpx2.SyncByteStream, response.stream), ending.pop_all()),
                extensions=response.extensions,
            )

    def close(self) -> None:
        """Requests that are under way go on to their end."""
        with self._lock:
            self._closed = True
            for lines in self._idle.values():
                while lines:
                    lines.pop().client.close()

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        return httpx2.create_ssl_context()

    def _take(self, route: tuple[str, bool]) -> _Line:
        scheme, direct = route
        with self._lock:
            if self._idle[route]:
                return self._idle[route].pop()
            if scheme == "https":
                return _Line(self._certificates, direct)
        # Loading certificates is slow, and plain HTTP never uses them.
        return _Line(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), direct)

    def _put_back(self, route: tuple[str, bool], line: _Line) -> None:
        with self._lock:
            if self._closed or line.hung_up or len(self._idle[route]) >= MAX_IDLE_LINES:
                line.client.close()
            else:
                self._idle[route].append(line)


class _Body(httpx2.SyncByteStream):
    def __init__(self, chunks: httpx2.SyncByteStream, ending: ExitStack) -> None:
        self._chunks, self._ending = chunks, ending

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._chunks)

    def close(self) -> None:
        self._ending.close()
