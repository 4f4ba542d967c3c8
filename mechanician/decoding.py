"""Bytes as text. Whatever is not certain is told, as a `DecodingWarning`."""

import warnings

from mechanician.errors import DecodingWarning, InputError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
# With every code page on offer, a few accents would often be taken for a rare one.
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "euc_jis_2004", "gb18030", "big5", "cp949")
_HEAD_START: dict[str | None, float] = {"cp1252": 0.01}  # the commonest, in a near tie
_REST_OF_A_CUT_CHARACTER = bytes(range(0x80, 0xC0))


def decode(data: bytes, source: object, *, may_guess: bool = True) -> str:
    """Text with plain newlines. Text that will be written back must not come from a guess."""
    encoding = _encoding(data)
    text = data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError(f"{source} is not text: it holds NUL bytes. Save it as UTF-8.")
    if encoding not in _UNICODE:
        if not may_guess:
            raise InputError(
                f"{source} is not UTF-8, and saving it from a guess could garble it. "
                f"Save it as UTF-8 first; it looks like {encoding}."
            )
        warnings.warn(
            f"{source} is not UTF-8, so it was read as {encoding}, which is a guess. "
            "To be sure, convert it to UTF-8.",
            DecodingWarning,
            stacklevel=2,
        )
    return text


def _encoding(data: bytes) -> str:
    if data.isascii():
        return "utf-8"
    import chardet  # Slow to load, and ASCII has no need of it.

    candidates = chardet.detect_all(
        data.lstrip(_REST_OF_A_CUT_CHARACTER),
        ignore_threshold=True,
        max_bytes=len(data),
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
    )
    best = max(candidates, key=lambda c: c["confidence"] + _HEAD_START.get(c["encoding"], 0))
    return best["encoding"] or "utf-8"
