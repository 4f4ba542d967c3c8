"""When the environment's proxy is passed over."""

import re
from urllib.parse import urlsplit


def is_direct(url: str) -> bool:
    """Plain HTTP to this machine: a proxy could not reach it, and would read any secret sent."""
    parts = urlsplit(url)
    own = re.fullmatch(r"localhost|127[.\d]+|::1|0\.0\.0\.0", parts.hostname or "")
    return parts.scheme == "http" and own is not None
