"""Recognising keys and passwords, and keeping them out of text."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote

HIDDEN = "[secret]"
MIN_SECRET_LENGTH = 6  # Hiding a value such as "true" would garble the text.

_NAME = r"(?i)KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL|COOKIE|(\b|_)PAT\b"
_KEY = (
    r"\b(?:[sr]k[-_][\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
    r"|xox[abprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|hf_[A-Za-z0-9]{30,}"
    r"|eyJ[\w-]{10,}+\.eyJ[\w.-]{10,})"
    r"|BEGIN [A-Z ]{0,20}PRIVATE KEY(?:-+[\w\s+/=]+)?"
)
_MIN_KEY_LENGTH = 15
_IN_ADDRESS = r"://[^\s/:@]{0,99}:([^\s/@]{1,99})@"
# A label, then what it stands for: as in "wifi password is …", `API_TOKEN=…` or "pwd": "…".
_LABELLED = (
    r"(?i)(?<![a-z])(?:(?P<password>pass(?:word|wd|phrase|code)|pwd)|api[ _-]?key|secret|token)"
    r"(?:[ _][\w'’]{1,20}){0,4}?[\"']?(?: ?[:=]| is:?| was| to) ?[\"'`]?(?P<value>[^\s\"'`]+)"
    r"|(?<![a-z])(?:api[ _-]?key|secret|token|password)\W{1,5}(?P<long>[\w/+-]{16,})"
)
_HINTS = ("pass", "pwd", "key", "secret", "token")


def is_secret_name(name: str) -> bool:
    """Whether a variable, header or option of this name is likely to hold a secret."""
    return re.search(_NAME, name) is not None


def looks_like_secret(text: str) -> bool:
    return bool(secrets_in(text))


def keys_in(text: str) -> list[str]:
    """Those whose own shape leaves no doubt."""
    if max(map(len, text.split()), default=0) < _MIN_KEY_LENGTH:  # Most text ends here, quickly.
        return []
    return [key for key in re.findall(_KEY, text) if re.search(r"[\dA-Z]", key)]


def secrets_in(text: str) -> list[str]:
    """Keys, and whatever the text itself calls a password or a token."""
    found = keys_in(text) + (re.findall(_IN_ADDRESS, text) if "://" in text else [])
    lowered = text.lower()
    if any(hint in lowered for hint in _HINTS):
        found += filter(None, map(_labelled_secret, re.finditer(_LABELLED, text)))
    return found


def environment_secrets() -> list[str]:
    values = (value for name, value in os.environ.items() if is_secret_name(name))
    return [value for value in values if len(value) >= MIN_SECRET_LENGTH]


def _labelled_secret(match: re.Match[str]) -> str:
    """Empty if the label is followed by ordinary words, as in "my password is too short"."""
    value = (match["value"] or match["long"]).rstrip(".,;)}")
    has_digit = re.search(r"\d", value) is not None
    if not match["password"]:
        return value if has_digit and len(value) >= 16 else ""
    is_a_word = re.fullmatch(r"[A-Z]?[a-z]+(?:['’-][a-z]+)*[!?]?", value) is not None
    is_code = re.search(r"^[$<{%\[]|\(|\w\[", value) is not None
    return value if len(value) >= 4 and not (is_a_word or is_code) else ""


def redact(text: str, secrets: Iterable[str]) -> str:
    """The text without the secrets, whether plain or escaped for a URL, JSON or HTML."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = re.sub("".join(map(_spellings, secret)), HIDDEN, text)
    return text


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    percent = quote(character, safe="", errors="replace").replace("%", "%(?:25)?")
    if "%" not in percent:
        percent = f"%{ord(character):02x}"
    escapes = rf"\\{{0,7}}{re.escape(character)}|(?:\\{{1,4}}u[0-9a-f]{{4}}){{1,2}}|&#?\w{{1,8}};"
    return rf"(?i:{percent}|{escapes}|\+)"
