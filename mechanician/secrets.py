"""Recognising keys and passwords, and keeping them out of text."""

import re
from collections.abc import Iterable
from urllib.parse import quote

HIDDEN = "[secret]"
MIN_SECRET_LENGTH = 6  # Hiding a value such as "true" would garble the text.

_NAME = r"(?i)KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL|COOKIE|(\b|_)PAT\b"
_SECRET = (
    r"\b(?:[sr]k[-_][\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
    r"|xox[abprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|hf_[A-Za-z0-9]{30,}"
    r"|eyJ[\w-]{10,}+\.eyJ[\w-]{10,}|BEGIN [A-Z ]{0,20}PRIVATE KEY)"
    r"|(?i:(?:api[ _-]?key|secret|token|password)\W{0,5}(?:is\W{1,3})?"
    r"(?=[\w/+-]{0,99}\d)[\w/+-]{16,})"
)


def is_secret_name(name: str) -> bool:
    """Whether a variable, header or option of this name is likely to hold a secret."""
    return re.search(_NAME, name) is not None


def looks_like_secret(text: str) -> bool:
    return re.search(_SECRET, text) is not None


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
