"""Bytes as text. Whatever is not certain is told, as a `DecodingWarning`."""

import codecs
import re
import warnings

from mechanician.errors import DecodingWarning, InputError

# The mark of UTF-32 starts with that of UTF-16, so it is tried first.
_MARKED = {
    "UTF-8": (codecs.BOM_UTF8,),
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
# A few accents fit many code pages about equally well, and this is the commonest.
_USUAL_CODE_PAGE, _USUAL_HEAD_START = "cp1252", 0.01


def decode(data: bytes, source: object, *, may_guess: bool = True) -> str:
    """Text with plain newlines. Text that will be written back must not come from a guess."""
    known = unicode_encoding(data)
    encoding = known or _guess(data)
    try:
        text, is_damaged = data.decode(encoding), False
    except UnicodeDecodeError:
        text, is_damaged = _with_replacements(data, encoding), True
    if "\0" in text:
        raise InputError(f"{source} is not text: it holds NUL bytes. Save it as UTF-8.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not (known or may_guess):
        raise not_rewritable(data, source)
    if not known:
        _warn(
            f"{source} is not UTF-8, so it was read as {encoding}, which is a guess. "
            "To be sure, convert it to UTF-8."
        )
    elif is_damaged:
        line = text.count("\n", 0, text.find("\ufffd")) + 1
        _warn(f"{source}, line {line}: bytes that are not valid {encoding} were read as \ufffd.")
    return text


def unicode_encoding(data: bytes) -> str | None:
    """None if the encoding would have to be guessed."""
    for encoding, marks in _MARKED.items():
        if data.startswith(marks):
            return encoding
    try:
        data.decode()
    except UnicodeDecodeError:
        return "UTF-8" if _is_damaged_utf8(data) else None
    return "UTF-8"


def not_rewritable(data: bytes, source: object) -> InputError:
    return InputError(
        f"{source} is not UTF-8, and saving it from a guess could garble it. "
        f"Save it as UTF-8 first; it looks like {_guess(data)}."
    )


def _is_damaged_utf8(data: bytes) -> bool:
    """Detectors rule UTF-8 out at one bad byte, though other encodings seldom fit it by chance."""
    text, intact = _with_replacements(data, "UTF-8"), data.decode(errors="ignore")
    faults = len(text) - len(intact)
    cut_ends = text.startswith("\ufffd") + text.endswith("\ufffd")
    if characters := len(intact) - len(intact.encode("ascii", "ignore")):
        return faults == 1 or characters > faults - cut_ends
    # Amid plain ASCII, a single byte is as likely the é of "café".
    return faults == cut_ends == 1 and len(data) - len(intact) > 1


def _with_replacements(data: bytes, encoding: str) -> str:
    if encoding == "UTF-8":  # The rest of a character that was cut is one fault, not three.
        data = re.sub(rb"\A[\x80-\xbf]{2,3}", b"\x80", data)
    return data.decode(encoding, "replace")


def _guess(data: bytes) -> str:
    import chardet  # Slow to load, and most files have no need of it.

    # Long runs of ASCII, as in a log, would drown the evidence.
    sample = re.sub(rb"(?<![\0-\x7f])([\0-\x7f]{20})[\0-\x7f]+([\0-\x7f]{20})", rb"\1\2", data)
    candidates = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
    )
    scores = {each["encoding"]: each["confidence"] for each in candidates}
    if _USUAL_CODE_PAGE in scores:
        scores[_USUAL_CODE_PAGE] += _USUAL_HEAD_START
    # It also names UTF-16 without a mark, whose NULs are better refused than taken on trust.
    code_pages = [name for name in scores if name and not name.startswith("utf")]
    return max(code_pages, key=scores.__getitem__, default=_USUAL_CODE_PAGE)


def _warn(message: str) -> None:
    warnings.warn(message, DecodingWarning, stacklevel=3)
