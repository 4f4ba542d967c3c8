"""An API's secrets. The user names the variables; a document says only where the values go."""

import os
import re
from base64 import b64encode
from urllib.parse import urljoin, urlsplit

from mechanician.errors import InputError
from mechanician.messages import JsonObject
from mechanician.tools.openapi.document import Document
from mechanician.tools.openapi.operations import (
    PLACEHOLDER,
    Operation,
    place,
    security_schemes,
    states_security,
)
from mechanician.web.addresses import check_reachable, is_private, is_url, shown

_ANY_SCHEME = ""


class Credentials:
    def __init__(self, secret: str | dict[str, str], source: str) -> None:
        variables = {_ANY_SCHEME: secret} if secret and isinstance(secret, str) else secret or {}
        self._source = source
        self._secrets = {scheme: self._read(str(name)) for scheme, name in dict(variables).items()}
        self.values = set(self._secrets.values())  # in every form that is sent

    def for_operation(self, document: Document, operation: Operation) -> dict[tuple[str, str], str]:
        """What to send, by location and name."""
        if not self._secrets:
            return {}
        schemes = security_schemes(document)
        if unknown := self._secrets.keys() - schemes.keys() - {_ANY_SCHEME}:
            raise InputError(
                f"{self._source} has no security scheme {min(unknown)!r}. "
                f"It has: {', '.join(schemes) or 'none'}."
            )
        choices = operation.definition["security"]
        if choices is None and not states_security(document):
            choices = [[name] for name in schemes] or [[_ANY_SCHEME]]
        met = (names for names in choices or [] if names and all(map(self._secret, names)))
        chosen = [*next(met, [])]
        keys = [place(parameter) for parameter in operation.key_parameters]
        chosen += [n for n, s in schemes.items() if s.get("type") == "apiKey" and place(s) in keys]
        unstated = {"scheme": (document.manifest.get("auth") or {}).get("authorization_type")}
        return dict(
            self._written(schemes.get(name, unstated), secret)
            for name in chosen
            if (secret := self._secret(name))
        )

    def _secret(self, scheme: str) -> str | None:
        return self._secrets.get(scheme) or self._secrets.get(_ANY_SCHEME)

    def _written(self, scheme: JsonObject, secret: str) -> tuple[tuple[str, str], str]:
        if scheme.get("type") == "apiKey":
            self.values.add(secret.removeprefix("Bearer "))
            return place(scheme), secret
        kind = str(scheme.get("scheme") or "bearer").capitalize()
        if kind == "Basic":
            user, colon, password = secret.partition(":")
            if not colon:
                raise InputError(
                    f"{self._source} uses basic authentication. Set its variable to USER:PASSWORD."
                )
            secret = b64encode(secret.encode()).decode()
            self.values |= {secret.rstrip("="), password or user}
        return ("header", "authorization"), f"{kind} {secret}"

    def _read(self, variable: str) -> str:
        value = os.environ.get(variable, "").strip()
        if value and value.isprintable():
            return value
        # What does not look like a name may be the secret itself.
        name = variable if re.fullmatch(r"[A-Z_]+[0-9]?[A-Z_]*[0-9]?", variable) else "it names"
        raise InputError(
            f"{self._source}: `secret` takes the name of an environment variable, and the variable "
            f"{name} {'is not one line of text' if value else 'is not set'}. Set it to the secret."
        )


def server_url(document: Document, operation: Operation, override: str, has_secret: bool) -> str:
    """Where an operation's requests go."""
    url = override or _first_server(document, operation.definition["servers"])
    if not is_url(url):
        raise InputError(
            f"{document.name}: the server {shown(url)!r} is not a full URL. "
            "Give one with the option `server`, as in ,server=https://api.example.com"
        )
    if override:
        return url
    check_reachable(url, document.location)
    # A document on the web can change at any time, so it cannot move a secret to another host.
    home = document.asked_for
    if not isinstance(home, str):
        home = (
            _first_server(document, document.root.get("servers"))
            if document.root.get("servers")
            else url
        )
    in_clear = urlsplit(url).scheme == "http" and not is_private(url)
    if has_secret and (in_clear or urlsplit(url)[:2] != urlsplit(home)[:2]):
        raise InputError(
            f"{document.name} would send your secret to {shown(url)}. "
            f"If that is right, say so with ,server={shown(url)}"
        )
    return url


def _first_server(document: Document, servers: list[JsonObject] | None) -> str:
    server: JsonObject = servers[0] if servers else {"url": "/"}
    url = PLACEHOLDER.sub(lambda name: str(server["variables"][name[1]]["default"]), server["url"])
    return urljoin(document.location, url) if isinstance(document.location, str) else url
