"""HTTP with bounds on time, size and where a request may go."""

import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mechanician import files
from mechanician.errors import ToolError
from mechanician.text import count
from mechanician.web.addresses import check_reachable, shown

if TYPE_CHECKING:
    import httpx2

MAX_RESPONSE_BYTES = 5_000_000
MAX_REDIRECTS = 5


@dataclass(frozen=True)
class Answer:
    response: "httpx2.Response"
    data: bytes | None  # None when it is over the limit

    @property
    def status(self) -> int:
        return self.response.status_code

    def describe(self) -> str:
        """What a model is told."""
        status = f"HTTP {self.status} {self.response.reason_phrase}".strip()
        if following := self.response.next_request:
            return f"{status}: the redirect to {shown(following.url)} is not followed."
        if self.data is None:
            return f"{status}. The response is over {MAX_RESPONSE_BYTES // 10**6} MB. Ask for less."
        text = self.data.decode(self.response.encoding or "utf-8", errors="replace")
        if "\0" in text or text.count("\ufffd") * 10 > len(text):
            kind = self.response.headers.get("content-type", "binary data")
            return f"{status}: {count(len(self.data), 'byte')} of {kind}, which cannot be shown."
        if not text.strip():
            return status
        return text if self.status == 200 else f"{status}: {text}"


class Web:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._lock = threading.Lock()
        self._client: httpx2.Client | None = None

    def download(self, url: str) -> tuple[bytes, str]:
        """A document, and the URL that it came from in the end."""
        for _ in range(MAX_REDIRECTS):
            answer = self.send("GET", url, limit=files.MAX_FILE_BYTES)
            if not answer.response.next_request:
                break
            previous, url = url, str(answer.response.next_request.url)
            check_reachable(url, previous)
        if answer.status != 200:
            raise ToolError(f"HTTP {answer.status}. Check the URL.")
        if answer.data is None:
            raise ToolError(
                f"it is over the limit of {files.MAX_FILE_BYTES // 10**6} MB. Split it."
            )
        return answer.data, str(answer.response.url)

    def send(self, method: str, url: str, limit: int = MAX_RESPONSE_BYTES, **parts: Any) -> Answer:
        """Follows only the redirects that stay on the same scheme, host and port."""
        import httpx2

        from mechanician.web.client import new_client

        with self._lock:
            client = self._client = self._client or new_client(self._timeout)
        deadline = time.monotonic() + self._timeout
        try:
            request = client.build_request(method, url, **parts)
            for _ in range(MAX_REDIRECTS + 1):
                answer = _receive(client.send(request, stream=True), limit, deadline)
                following = answer.response.next_request
                if not following or following.url.origin != request.url.origin:
                    break
                if "cookie" in request.headers:
                    following.headers.setdefault("cookie", request.headers["cookie"])
                request = following
        except (httpx2.TimeoutException, TimeoutError):
            raise ToolError(
                f"No complete answer from {shown(url)} in {self._timeout:g} seconds. "
                "The request may still have taken effect."
            ) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise ToolError(
                f"The request to {shown(url)} failed: {error}. Check that the server is up."
            ) from None
        return answer

    def close(self) -> None:
        with self._lock:
            if self._client:
                self._client.close()
            self._client = None


def _receive(response: "httpx2.Response", limit: int, deadline: float) -> Answer:
    data = bytearray()
    try:
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > limit:
                return Answer(response, None)
            if time.monotonic() > deadline:
                raise TimeoutError
    finally:
        response.close()
    return Answer(response, bytes(data))
