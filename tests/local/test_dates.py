import random
from datetime import date, timedelta

import pytest

from mechanician.connectors.local.dates import days_in

TUESDAY = date(2027, 3, 9)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("Will it rain?", []),
        ("May I have 5 of the second kind, in a market?", []),
        ("tonight or TOMORROW", ["2027-03-09", "2027-03-10"]),
        ("the day after\ntomorrow", ["2027-03-11"]),
        ("yesterday", ["2027-03-08"]),
        ("on Friday, or Monday", ["2027-03-12", "2027-03-15"]),
        ("Tuesday, next Tuesday, last Tuesday", ["2027-03-09", "2027-03-16", "2027-03-02"]),
        ("Friday next week", ["2027-03-19"]),
        ("next week on Friday", ["2027-03-19"]),
        ("this weekend", ["2027-03-13"]),
        ("in three days, in a week, 10 days ago", ["2027-03-12", "2027-03-16", "2027-02-27"]),
        ("two weeks from today", ["2027-03-23"]),
        ("Sunday the 21st of March", ["2027-03-21"]),
        ("Jan. 5", ["2028-01-05"]),
        ("March 25th, 3019 and 2 May 2030", ["3019-03-25", "2030-05-02"]),
        ("on the 15th or the 2nd", ["2027-03-15", "2027-04-02"]),
        ("2031-12-01", ["2031-12-01"]),
        ("01/02/2030, 30 February, in June", ["01/02/2030", "30 february", "june"]),
    ],
)
def test_days_are_counted_and_unclear_ones_left_as_written(text, days):
    assert days_in(text, TUESDAY) == days


def test_any_day_of_the_coming_year_is_read_back():
    dice = random.Random(1)
    for _ in range(500):
        today = TUESDAY + timedelta(dice.randrange(3000))
        day = today + timedelta(dice.randrange(365))
        soon = today + timedelta(dice.randrange(7))
        text = f"{day:%B} {day.day} and {day.day} {day:%b} and {soon:%A}"
        assert days_in(text, today) == [str(day), str(day), str(soon)]
