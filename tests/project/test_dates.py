import random
from datetime import date, timedelta

import pytest

from mechanician.dates import periods, phrases

TUESDAY = date(2027, 3, 9)


def spans(text, look, today=TUESDAY):
    return [(str(period.start), period.days) for period in periods(text, today, look)]


@pytest.mark.parametrize(
    ("text", "back", "ahead", "days"),
    [
        ("Friday", "2027-03-05", "2027-03-12", 1),
        ("the weekend", "2027-03-06", "2027-03-13", 2),
        ("the 15th", "2027-02-15", "2027-03-15", 1),
        ("5 Jan", "2027-01-05", "2028-01-05", 1),
        ("29 February", "2024-02-29", "2028-02-29", 1),
        ("in June", "2026-06-01", "2027-06-01", 30),
    ],
)
def test_what_is_left_out_depends_on_the_way_to_look(text, back, ahead, days):
    assert spans(text, "back") == [(back, days)]
    assert spans(text, "ahead") == [(ahead, days)]


@pytest.mark.parametrize(
    ("text", "start", "days"),
    [
        ("Tuesday", "2027-03-09", 1),
        ("in March", "2027-03-01", 31),
        ("last March", "2026-03-01", 31),
        ("in 3 days", "2027-03-12", 1),
        ("last week", "2027-03-01", 7),
        ("last month", "2027-02-01", 28),
        ("next year", "2028-01-01", 366),
        ("May, 2023", "2023-05-01", 31),
        ("2024-02", "2024-02-01", 29),
        ("2024-02-03T10:00:00Z", "2024-02-03", 1),
        ("在3 May 2023去", "2023-05-03", 1),
    ],
)
def test_the_rest_reads_the_same_both_ways(text, start, days):
    assert spans(text, "back") == spans(text, "ahead") == [(start, days)]


def test_unclear_words_have_no_period_and_other_words_no_phrase():
    text = "In Junín or Berlin may April, in 2024-25, come on 1/2 or 31 June?"
    assert phrases(text, TUESDAY, "ahead") == [("1/2", None), ("31 june", None)]


def test_any_day_of_the_past_year_is_read_back():
    dice = random.Random(1)
    for _ in range(500):
        today = TUESDAY + timedelta(dice.randrange(3000))
        day = today - timedelta(dice.randrange(365))
        lately = today - timedelta(dice.randrange(7))
        text = f"{day:%B} {day.day} and {lately:%A}"
        assert spans(text, "back", today) == [(str(day), 1), (str(lately), 1)]
