"""The days that an English message names. A small model cannot count them out."""

from datetime import date

from mechanician.dates import phrases


def days_in(text: str, today: date) -> list[str]:
    """Each as YYYY-MM-DD, in order. One that is unclear, such as 01/02/2030, stays as written."""
    return [
        period.day.isoformat() if period and period.day else words
        for words, period in phrases(text, today, "ahead")
    ]
