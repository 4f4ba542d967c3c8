"""Reads what a server says went wrong. Providers agree on little, so words count as well."""

import json
import math
import re
import time
from collections.abc import Mapping
from typing import Literal

from mechanician.messages import Json, JsonObject

Kind = Literal["key", "quota", "overflow", "tools", "images", "model", "busy", "rejected", "other"]

_BAD_KEY = r"api[ _]key (not valid|expired)|(invalid|incorrect)[ _]api[ _]key|valid api key"
_QUOTA = r"insufficient_quota|credit balance|insufficient (balance|credits)|billing_(hard|error)"
_OVERFLOW = (
    r"context_length_exceeded|exceeds? the (available )?context|maximum (context|prompt) length"
    r"|(prompt|input) is too long|input token count|exceed_context_size|exceed context limit"
    r"|context size has been exceeded|longer than the (model's )?context"
    r"|greater than the context length|too large for model|request_too_large"
)
_NO_MODEL = (
    r"model_not_found|deploymentnotfound|invalid[ _]model|not a valid model|unknown model"
    r"|model not exist|\bmodel\b( \S+)? (is )?(not found|does not exist)"
)
_NO_TOOLS = r"not support tools|support tool use|tool-call-parser|requires --jinja"
_NO_IMAGES = r"image input|support images?\b|`image_url`|image_url is only|not a multimodal"
# An error inside a stream has no status of its own.
_STATUS_OF_TYPE = {
    "authentication": 401,
    "rate_limit": 429,
    "overloaded|server_error|api_error|unavailable|timeout": 503,
    "invalid_": 400,
}


class Fault(Exception):
    """A server's complaint, before it is put into words for the user."""

    def __init__(self, body: Json, status: int | None = None, retry_after: float | None = None):
        error = body[0] if isinstance(body, list) and body else body  # Gemini sends a list.
        if isinstance(error, dict):
            error = error.get("error") or error
        fields = error if isinstance(error, dict) else {"message": error}
        said = fields.get("message") or fields.get("detail") or fields
        self.said = said if isinstance(said, str) else json.dumps(said)
        self.status = status
        self.retry_after = retry_after
        self._code = fields.get("code")
        self._words = f"{fields.get('type')} {self._code} {self.said[:2000]}".lower()

    @classmethod
    def of_response(cls, status: int, headers: Mapping[str, str], text: str) -> "Fault":
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = re.sub(r"<[^<>]*>", " ", text[:4000]).strip() or "no reason given"
        return cls(body, status, _retry_after(headers))

    @property
    def kind(self) -> Kind:
        status = self.status or self._implied_status()
        if status == 401 or self._mentions(_BAD_KEY):
            return "key"
        if status == 402 or self._mentions(_QUOTA):
            return "quota"
        # One request above the limit per minute can never pass, however long it waits.
        if self._mentions("request too large" if status == 429 else _OVERFLOW):
            return "overflow"
        if self._mentions(_NO_TOOLS):
            return "tools"
        if self._mentions(_NO_IMAGES):
            return "images"
        if status in (408, 409, 429) or status >= 500:
            return "busy"
        if status == 404 or self._mentions(_NO_MODEL):
            return "model"
        return "rejected" if status in (400, 413, 422) else "other"

    def _implied_status(self) -> int:
        if isinstance(self._code, int):
            return self._code
        return next((code for words, code in _STATUS_OF_TYPE.items() if self._mentions(words)), 0)

    def _mentions(self, pattern: str) -> bool:
        return re.search(pattern, self._words) is not None


def raise_if_error(event: JsonObject) -> None:
    if event.get("error") or event.get("type") == "error":
        raise Fault(event)
    if event.get("type") == "response.failed":
        raise Fault(event["response"].get("error") or "the response failed")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = headers.get(name, "")
        try:
            seconds = float(value) * unit
        except ValueError:
            date = parsedate_tz(value)
            seconds = mktime_tz(date) - time.time() if date else math.nan
        if math.isfinite(seconds):
            return max(seconds, 0)
    return None
