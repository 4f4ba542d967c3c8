"""What an address is, where it leads, and how to show it."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from mechanician.errors import InputError


def is_direct(url: str) -> bool:
    """Plain HTTP to this machine: a proxy could not reach it, and would read any secret sent."""
    parts = urlsplit(url)
    own = re.fullmatch(r"localhost|127[.\d]+|::1|0\.0\.0\.0", parts.hostname or "")
    return parts.scheme == "http" and own is not None


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def shown(location: object) -> str:
    """A path, or a URL without the parts that may hold a secret."""
    text = str(location)
    if isinstance(location, Path) or not is_url(text):
        return text
    scheme, _, rest = text.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def is_private(url: str) -> bool:
    """Whether the URL names this machine, or a private network by number."""
    import socket
    from ipaddress import ip_address

    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        found = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
    except (OSError, UnicodeError):
        return host == "localhost" or host.endswith(".localhost")
    return not ip_address(found[0][4][0]).is_global


def check_reachable(url: str, named_by: str | Path) -> None:
    """What came from the internet may not send us to this machine or its network."""
    inward = isinstance(named_by, str) and is_private(url) and not is_private(named_by)
    if inward or not is_url(url):
        raise InputError(
            f"{shown(named_by)} points at {shown(url)}, which is not a public web address. "
            "If you mean to use it, give it with the option `server`."
        )
