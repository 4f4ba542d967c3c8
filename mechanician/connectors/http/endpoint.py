"""A server's address and key, where each came from, and how to speak of them safely."""

import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from mechanician.connectors.providers import Provider, first_set
from mechanician.errors import InputError

if TYPE_CHECKING:
    import httpx2

CONNECT_SECONDS = 10
STALL_SECONDS = 300  # Reasoning models, and models on a CPU, are silent for minutes.
MAX_STALL_SECONDS = 86_400


class Endpoint:
    connect_seconds = CONNECT_SECONDS

    def __init__(self, provider: Provider, api_key: str | None, base_url: str | None) -> None:
        configured = first_set(provider.url_variable)[1] or provider.url
        self.url_source = "base_url" if base_url else provider.url_variable
        self.url = self._checked_url(provider, base_url or configured)
        self.is_configured = not base_url or base_url.rstrip("/") == configured.rstrip("/")
        self.advice = f"Check the network, the server and {self.url_source}."

        variable, self.key = first_set(*provider.key_variables)
        self.key_source = variable or next(iter(provider.key_variables), "the key")
        if api_key is not None:
            self.key_source, self.key = "api_key", api_key.strip()
        if not re.fullmatch("[ -~]*", self.key):
            raise InputError(f"{self.key_source} holds a character that no key has. Copy it anew.")
        home = urlsplit(provider.url).hostname
        if not self.key and provider.url.startswith("https:") and self.host == home:
            raise InputError(f"{provider.name} needs a key. Set {self.key_source}.")
        self.stall_seconds = _stall_seconds()

    def _checked_url(self, provider: Provider, url: str) -> str:
        url = url.strip().rstrip("/")
        try:
            if provider.name == "ollama":
                url = _ollama_url(url)
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isprintable():
            raise InputError(
                f"Set {self.url_source} to a URL that starts with https:// or http://."
            )
        if parts.query or parts.fragment:  # The SDKs would add the path after it.
            raise InputError(f"{self.url_source} must be a base URL. Remove the part from ? or #.")
        self.host = parts.hostname or ""
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        if provider.name == "azure" and not parts.path.endswith("/v1"):
            return f"{url.removesuffix('/openai')}/openai/v1"
        return url

    def __str__(self) -> str:
        return self._shown

    def masked(self, text: str) -> str:
        # A server that needs no key is often given a short word, which is no secret.
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text

    def key_refusal(self) -> str:
        if self.key:
            return f"{self} refused the key in {self.key_source}. Set it to a valid key."
        return f"{self} needs a key. Set {self.key_source}."

    def http_client(self) -> "httpx2.Client":
        """Follows no redirect, so the key and the chat go to this address alone."""
        import httpx2

        from mechanician.web.client import new_client

        return new_client(httpx2.Timeout(self.stall_seconds, connect=self.connect_seconds))


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is often a bare host, a bare port, or the address that the server binds."""
    if "://" not in host:
        host = f"http://127.0.0.1{host}" if host.startswith(":") else f"http://{host}"
        if (parts := urlsplit(host)).port is None:
            host = parts._replace(netloc=f"{parts.netloc}:11434").geturl()
    return host.replace("//0.0.0.0", "//127.0.0.1").removesuffix("/v1") + "/v1"


def _stall_seconds() -> float:
    text = first_set("MECHANICIAN_TIMEOUT")[1] or str(STALL_SECONDS)
    if not re.fullmatch(r"\d*\.?\d+", text) or not 0 < float(text) <= MAX_STALL_SECONDS:
        raise InputError(
            f"MECHANICIAN_TIMEOUT is {text!r}. Give seconds, above 0 and up to {MAX_STALL_SECONDS}."
        )
    return float(text)
