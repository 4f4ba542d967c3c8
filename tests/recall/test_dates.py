from datetime import date

from mechanician.recall.dates import nearness, periods

TUESDAY = date(2027, 3, 9)


def test_a_month_without_a_year_is_any_year_s():
    march = periods("hiking in March", TUESDAY)
    assert nearness(march, "2019-03-20") == nearness(march, "2027-03-01") == 1
    assert nearness(march, "2027-07-01") < 0.01


def test_only_what_may_tell_when_an_entry_was_written_counts():
    assert periods("today, tomorrow, on Friday or the 2nd, or next week", TUESDAY) == []
    assert nearness(periods("3 days ago", TUESDAY), "2027-03-06") == 1
    assert nearness(periods("31 June or last Friday", TUESDAY), "2027-03-05") == 1
