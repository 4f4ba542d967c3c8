"""Small measures and guards for text that came from someone else."""

import re
from datetime import date, datetime

# C0 and C1 controls but tab and newline, bidirectional overrides, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with everything that could drive a terminal made visible and harmless."""
    return _UNPRINTABLE.sub(_picture, text)


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if match[0] == "\r":
        return ""
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def one_line(text: str, width: int = 100) -> str:
    line = printable(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def well_formed(text: str) -> str:
    """The text without lone surrogates, which neither SQLite nor HTTP can carry."""
    return _SURROGATE.sub("\ufffd", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_minute(stored: str) -> str:
    """An ISO 8601 time by this machine's clock, like 2024-05-08 13:56."""
    try:
        return datetime.fromisoformat(stored).astimezone().isoformat(" ")[:16]
    except (ValueError, OverflowError, OSError):  # It is missing, or was edited by hand.
        return stored[:16].replace("T", " ")


def today() -> str:
    return date.today().isoformat()


def local_day(stored: str) -> str:
    return local_minute(stored)[:10]


def estimate_tokens(text: str) -> int:
    """A slight overestimate for English prose; counting bytes keeps it fair to other scripts."""
    return len(text.encode(errors="replace")) * 2 // 7 + 1
