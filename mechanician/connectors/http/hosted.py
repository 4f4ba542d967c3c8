"""What every connector over HTTP shares: its settings, its client, the stream and its faults."""

import json
import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from mechanician.connectors.base import Connector
from mechanician.connectors.http import sse
from mechanician.connectors.http.endpoint import Endpoint
from mechanician.connectors.http.exchange import Exchange
from mechanician.connectors.http.faults import Fault, raise_if_error
from mechanician.connectors.providers import Provider, context_tokens, first_set
from mechanician.errors import (
    ContextOverflowError,
    InputError,
    MechanicianError,
    ModelBusyError,
    ModelError,
    RequestRejectedError,
)
from mechanician.events import Notice, Progress
from mechanician.messages import Json, JsonObject, Reply, Request
from mechanician.text import one_line, well_formed

if TYPE_CHECKING:
    import httpx2

MODELS_LISTED = 20
_DRAIN_SECONDS = 0.02
_OLLAMA_BYTES = 10_000  # about what is sure to fit in its default context of 4,096 tokens


class HostedConnector(Connector):
    models_path = "/models"
    _guards_context = False  # requests are known to reach the model whole

    def __init__(
        self,
        provider: Provider,
        model_name: str | None,
        api_key: str | None,
        base_url: str | None,
        extra_body: JsonObject | None,
    ) -> None:
        self.provider = provider
        self.endpoint = Endpoint(provider, api_key, base_url)
        self.model_name = model_name or first_set(provider.model_variable)[1] or provider.model
        if not self.model_name:
            raise InputError(f"Name the model to use, as in {provider.name}:NAME.")
        self.extra_body = extra_body or {}
        self.spec = f"{provider.name}:{self.model_name}"
        self.context_tokens = context_tokens(self.model_name) or self.context_tokens
        self._client: Any = None
        self._lock = threading.Lock()
        self._noticed: set[str] = set()

    @abstractmethod
    def _open_client(self) -> Any:
        """Import the SDK and make its client."""

    @abstractmethod
    def _exchange(self, request: Request) -> Exchange: ...

    @property
    def client(self) -> Any:
        with self._lock:
            if self._client is None:
                self._client = self._open_client()
            return self._client

    def warm_up(self) -> None:
        with suppress(MechanicianError):  # The first request reports it.
            _ = self.client

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()

    def stream(self, request: Request) -> Iterator[Progress | Reply]:
        exchange = self._exchange(request)
        body = exchange.body() | self.extra_body
        if request.temperature is not None and exchange.takes_temperature():
            body["temperature"] = request.temperature
        elif request.temperature is not None:
            yield from self._once(f"{self.spec} takes no temperature, so none is sent.")
        try:
            with self._explained(), _events(self._send(exchange.path, body)) as events:
                for event in events:
                    raise_if_error(event)
                    yield from exchange.read(event)
                    if exchange.over:
                        break
                if exchange.ending == "dropped" and not (exchange.text or exchange.calls()):
                    raise ModelBusyError(f"{self.endpoint} ended its reply before it began.")
        except ModelError as error:
            if exchange.ending == "dropped":  # Otherwise only the token counts were lost.
                if not exchange.text:
                    raise
                yield Notice(str(error))
        if exchange.from_ollama and not self._guards_context and len(str(body)) > _OLLAMA_BYTES:
            yield from self._once(
                "Ollama silently drops the start of a long chat, and may have done so. "
                f"With a current Ollama, the model ollama:{self.model_name} prevents that."
            )
        with self._explained():
            reply = exchange.reply()
        yield reply

    def _once(self, text: str) -> Iterator[Notice]:
        if text not in self._noticed:
            self._noticed.add(text)
            yield Notice(text)

    def _send(self, path: str, body: JsonObject) -> "httpx2.Response":
        """Post plain JSON. The SDKs' typed methods cost more than all the rest of a turn."""
        client = self.client
        import httpx2

        text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        try:
            content = text.encode()
        except UnicodeEncodeError:
            content = well_formed(text).encode()
        response: httpx2.Response = client.post(
            path, cast_to=httpx2.Response, content=content, stream=True
        )
        return response

    def _get(self, path: str) -> Json:
        client = self.client
        import httpx2

        options = {"timeout": self.endpoint.connect_seconds}
        return client.get(path, cast_to=httpx2.Response, options=options).json()

    def _models(self) -> list[str]:
        try:
            names = [str(model["id"]) for model in self._get(self.models_path)["data"]]
        except Exception:  # The list only improves the message of another error.
            return []
        return [name.removeprefix("models/") for name in names]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn any failure into a `ModelError`, with no cause attached that could hold the key."""
        try:
            yield
        except MechanicianError:
            raise
        except Exception as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> ModelError:
        import httpx2

        if isinstance(error, Fault):
            return self._explain_fault(error)
        if isinstance(response := getattr(error, "response", None), httpx2.Response):
            text = ""
            with suppress(httpx2.StreamError):
                text = response.text
            fault = Fault.of_response(response.status_code, response.headers, text)
            return self._explain_fault(fault)
        endpoint = self.endpoint
        cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__ or error
        why = self._quote(str(cause) or type(cause).__name__)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return ModelError(f"Cannot reach {endpoint} ({why}). {endpoint.advice}")
        if isinstance(cause, httpx2.TimeoutException):
            return ModelError(
                f"{endpoint} sent nothing for {endpoint.stall_seconds:g} seconds. "
                "Try again, or raise MECHANICIAN_TIMEOUT."
            )
        if isinstance(cause, httpx2.NetworkError | httpx2.RemoteProtocolError):
            return ModelBusyError(f"The connection to {endpoint} broke ({why}).")
        return ModelError(f"Cannot read the reply of {endpoint} ({why}). {endpoint.advice}")

    def _explain_fault(self, fault: Fault) -> ModelError:
        endpoint = self.endpoint
        said = (f"HTTP {fault.status}: " if fault.status else "") + self._quote(fault.said)
        match fault.kind:
            case "key":  # The server's own words often hold part of the key.
                return ModelError(endpoint.key_refusal())
            case "quota":
                return ModelError(f"{endpoint} has no credit left for this key ({said}). Add some.")
            case "overflow":
                return ContextOverflowError(f"The chat is too long for {self.spec} ({said}).")
            case "busy":
                return ModelBusyError(f"{endpoint} cannot answer now ({said}).", fault.retry_after)
            case "model":
                return ModelError(self._no_such_model(said))
            case "tools":
                return ModelError(f"{self.spec} has no tool calls ({said}). Use react:{self.spec}.")
            case "images":
                return RequestRejectedError(
                    f"{self.spec} cannot see images ({said}). "
                    "Choose another model, or hide the cell that has one."
                )
            case "other" if fault.status == 403:
                return ModelError(
                    f"{endpoint} denied access ({said}). Check {endpoint.key_source}."
                )
            case "rejected":
                return RequestRejectedError(f"{endpoint} refused the request ({said}).")
        return ModelError(f"{endpoint} gave no answer ({said}). {endpoint.advice}")

    def _no_such_model(self, said: str) -> str:
        from difflib import get_close_matches

        models = self._models()
        start = f"{self.endpoint} cannot run {self.model_name!r} ({said})."
        if not models or self.model_name in models:
            return f"{start} Check the model's name and {self.endpoint.url_source}."
        nearest = get_close_matches(self.model_name, models, MODELS_LISTED, cutoff=0)
        more = f" and {len(models) - len(nearest)} more" if len(models) > len(nearest) else ""
        return f"{start} It has: {self._quote(', '.join(nearest), 1000)}{more}."

    def _quote(self, text: str, width: int = 300) -> str:
        return one_line(self.endpoint.masked(text), width).rstrip(".")


@contextmanager
def _events(response: "httpx2.Response") -> Iterator[Iterator[JsonObject]]:
    try:
        if "text/event-stream" not in response.headers.get("content-type", ""):
            text = next(response.iter_text(4000), "")
            if text.startswith("{") and '"error"' in text:
                raise Fault(json.loads(text))
            raise ValueError("it is not a stream of events")
        chunks = response.iter_bytes()
        yield sse.events(chunks)
    except BaseException:
        response.close()
        raise
    # A response that is read to its end leaves its connection for the next request.
    reader = threading.Thread(target=_drain, args=(chunks, response), daemon=True)
    reader.start()
    reader.join(_DRAIN_SECONDS)


def _drain(chunks: Iterator[bytes], response: "httpx2.Response") -> None:
    with suppress(Exception), closing(response):
        next(chunks, None)
