"""A scripted model on a loopback port. It speaks Chat Completions, Responses and Messages.

    with ModelServer(Step(calls=[call("add", a=1)]), "It is 1.", Failure(429)) as server:
        os.environ.update(server.environment())
        ...
        assert server.requests[0]["messages"][-1]["content"] == "Hello"

A step is text, a `Call`, a `Step`, a `Failure`, a `Raw` stream, or a function from the request
to any of them. `then=` answers every request after the queue is empty. A request that a provider
would refuse gets HTTP 400, uses no step, and fails the `with` block.
"""

import json
import select
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from support.model_protocols import PROTOCOLS, Refusal

_numbers = count(1)


@dataclass
class Call:
    name: str
    arguments: str = "{}"  # sent as they are, so they may be malformed
    id: str = field(default_factory=lambda: f"call{next(_numbers):05}")


def call(name, /, **arguments):
    return Call(name, json.dumps(arguments))


@dataclass
class Step:
    text: str | list[str] = ""  # text goes out word by word, a list as it is
    calls: list[Call] = ()
    reasoning: str = ""
    delay: float = 0  # seconds between events
    # "complete", "length" or "filtered"; or, with no finish reason: "none" (the stream just
    # ends), "drop" (the connection breaks), "stall" (silence) or "overloaded" (an error event).
    ending: str = "complete"
    usage: tuple[int, int, int] = (12, 5, 0)  # input, output and cached tokens


@dataclass
class Failure:
    status: int
    message: str = "It went wrong."
    headers: dict = field(default_factory=dict)
    code: str | None = None
    body: bytes | None = None  # in place of the usual JSON


@dataclass
class Raw:
    """A stream of these bytes, or of these objects as `data:` events."""

    content: bytes | list


class Received(dict):
    """A request's body, with its `path`, `headers` (in lower case), `raw` bytes and `port`."""

    @property
    def last(self):
        """The newest message or input item."""
        return (self.get("messages") or self["input"])[-1]


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, *steps, then=None, models=("test-model",), keep=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.steps, self.then, self.keep = deque(steps), then, keep
        self.requests = []  # the newest `keep` of them, or all
        self.refusals = []
        # Other paths, by their ends: JSON, a `Failure`, or a function from the body to either.
        self.routes = {"/models": {"data": [{"id": name} for name in models]}}
        self.hung_up = threading.Event()  # a client left in the middle of a reply
        self.closing = threading.Event()
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"

    def add(self, *steps):
        self.steps.extend(steps)

    def environment(self, spec="openai:test-model"):
        """The variables that point Mechanician here."""
        return {
            "MECHANICIAN_MODEL": spec,
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "sk-test-openai-key",
            "ANTHROPIC_BASE_URL": self.root,
            "ANTHROPIC_API_KEY": "sk-test-anthropic-key",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
        assert kind or not self.refusals, f"Invalid requests: {self.refusals}"

    def next_step(self, request):
        try:
            step = self.steps.popleft()
        except IndexError:
            step = self.then or Failure(418, "The script has no step for this request.")
        step = step(request) if callable(step) else step
        if isinstance(step, Call):
            return Step(calls=[step])
        return Step(step) if isinstance(step, str) else step


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self, body=None):
        path = self.path.partition("?")[0]
        found = (route for end, route in self.server.routes.items() if path.endswith(end))
        answer = next(found, Failure(404, "404 page not found"))
        answer = answer(body) if callable(answer) else answer
        if not isinstance(answer, Failure):
            answer = Failure(200, body=json.dumps(answer).encode())
        self.fail(answer)

    def do_POST(self):
        server = self.server
        raw = self.rfile.read(int(self.headers["content-length"]))
        if len(raw) < int(self.headers["content-length"]):
            raise ConnectionError("The client left while it was sending.")
        protocol = PROTOCOLS.get(self.path.rpartition("/")[2])
        if protocol is None:
            return self.do_GET(json.loads(raw))
        request = Received(json.loads(raw))
        request.path, request.raw, request.port = self.path, raw, self.client_address[1]
        request.headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append(request)
        if server.keep:
            del server.requests[: -server.keep]
        try:
            protocol.check(request)
        except (Refusal, LookupError, TypeError, ValueError) as refusal:
            server.refusals.append(repr(refusal))
            return self.fail(Failure(400, repr(refusal)))
        step = server.next_step(request)
        if isinstance(step, Failure):
            return self.fail(step)
        if isinstance(step, Raw):
            events = [step.content] if isinstance(step.content, bytes) else step.content
            return self.stream(events, Step())
        return self.stream(protocol.events(step), step)

    def fail(self, failure):
        error = {"message": failure.message, "type": "error", "code": failure.code}
        body = json.dumps({"error": error}).encode() if failure.body is None else failure.body
        self.send_response(failure.status)
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (usual | failure.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, events, step):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        start = time.monotonic()
        try:
            for number, event in enumerate(events):
                if step.delay and self.server.closing.wait(
                    start + number * step.delay - time.monotonic()
                ):
                    break
                data = event if isinstance(event, bytes) else _encoded(event)
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        except ConnectionError:
            self.server.hung_up.set()
            raise
        while step.ending == "stall" and not self.server.closing.is_set():
            if select.select([self.connection], [], [], 0.02)[0]:
                self.server.hung_up.set()
                break
        if step.ending in ("drop", "stall"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def _encoded(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()
