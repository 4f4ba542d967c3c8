"""python-arango's client, with defaults that suit a person waiting at a prompt."""

import re
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import requests
from arango.client import ArangoClient as DriverClient
from arango.http import HTTPClient
from arango.response import Response

from mechanician.errors import InputError, StoreError
from mechanician.web.addresses import is_direct

TIMEOUT_SECONDS = 2.0
SLOWEST_UPLOAD_BYTES_PER_SECOND = 100_000

_HOST = re.compile(
    r"(?:(?P<scheme>https?|tcp|ssl)://(?:(?P<user>[^:]*?)(?::(?P<password>.*))?@)?)?"
    r"(?P<address>(?:[\w.-]+|\[[\da-f:.]+\])(?::\d{1,5})?(?:/[\w./-]*)?)",
    re.IGNORECASE,
)


class ArangoClient(DriverClient):
    """Takes python-arango's options. `request_timeout` is shared out among the hosts.

    The driver's own defaults wait 60 seconds on a silent server and never try the next host.
    """

    def __init__(
        self,
        hosts: str | Sequence[str],
        *,
        request_timeout: float = TIMEOUT_SECONDS,
        **options: Any,
    ) -> None:
        parsed = _parse(hosts.split(",") if isinstance(hosts, str) else hosts or ())
        # Kept out of the URLs, which the driver shows in its logs and errors.
        self.login = (unquote(parsed[0]["user"] or ""), unquote(parsed[0]["password"] or ""))
        options.setdefault("http_client", _PromptHTTPClient(request_timeout, len(parsed)))
        options.setdefault("resolver_max_tries", len(parsed))
        super().__init__([_url(host) for host in parsed], **options)


def without_login(url: str) -> str:
    return re.sub(r"(?<=//).*@", "", url)


def _parse(hosts: Sequence[str]) -> list[re.Match[str]]:
    parsed = [_HOST.fullmatch(host.strip()) for host in hosts if host.strip()]
    if not parsed or not all(parsed):
        # The text is not repeated, because it may hold a password.
        raise InputError(
            "ArangoDB's address is missing or malformed. Set ARANGO_HOST to a URL such as "
            "http://127.0.0.1:8529, or to several with commas between."
        )
    return [host for host in parsed if host]


def _url(host: re.Match[str]) -> str:
    secure = (host["scheme"] or "").lower() in ("https", "ssl")
    return f"{'https' if secure else 'http'}://{host['address']}"


class _PromptHTTPClient(HTTPClient):
    """Sends once, and treats silence as a broken connection so that the driver moves on."""

    def __init__(self, request_timeout: float, host_count: int) -> None:
        self.request_timeout = request_timeout
        self._host_count = host_count
        self._suspect_until: dict[requests.Session, float] = {}

    def create_session(self, host: str) -> requests.Session:
        session = requests.Session()
        session.trust_env = not is_direct(host)
        return session

    def send_request(
        self,
        session: requests.Session,
        method: str,
        url: str,
        headers: Any = None,
        params: Any = None,
        data: Any = None,
        auth: tuple[str, str] | None = None,
    ) -> Response:
        # A host that has only just been silent is not given the whole wait again.
        suspect = time.monotonic() < self._suspect_until.get(session, 0)
        wait = self.request_timeout / self._host_count / (4 if suspect else 1)
        if isinstance(data, str | bytes):
            wait += len(data) / SLOWEST_UPLOAD_BYTES_PER_SECOND
        try:
            reply = session.request(
                method, url, params, data, headers, auth=auth, timeout=wait, allow_redirects=False
            )
        except requests.Timeout as error:
            if not suspect:
                self._suspect_until[session] = time.monotonic() + self.request_timeout
            raise requests.ConnectionError from error
        except requests.exceptions.SSLError as error:
            if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                raise
            raise StoreError(
                f"The TLS certificate of ArangoDB at {url.partition('/_db/')[0]} is not trusted. "
                "Check the address, or set REQUESTS_CA_BUNDLE to the file of its authority."
            ) from error
        self._suspect_until.pop(session, None)
        reply.encoding = "utf-8"
        return Response(method, url, reply.headers, reply.status_code, reply.reason, reply.text)
