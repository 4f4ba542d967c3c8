import json

from timezones_tools import TimezonesAITools

from mechanician import TAGAI
from mechanician.connectors import ScriptedConnector, tool_call


def result_of(name, **arguments):
    model = ScriptedConnector([tool_call(name, **arguments), "Done."])
    TAGAI(ai_connector=model, tools=TimezonesAITools()).submit_prompt("Go.")
    return model.requests[-1].messages[-1]


def convert(time, from_zone="Europe/Oslo"):
    return result_of("convert_time", time=time, from_zone=from_zone, to_zone="Asia/Tokyo")


def test_conversion_follows_daylight_saving():
    assert convert("2027-03-01T09:00").content == "Monday 2027-03-01 17:00 in Asia/Tokyo"
    assert convert("2027-07-01T09:00").content == "Thursday 2027-07-01 16:00 in Asia/Tokyo"


def test_the_model_is_told_what_to_correct():
    assert "clocks change" in convert("2027-10-31T02:30").content
    assert "not a time zone" in convert("2027-03-01T09:00", "Oslo").content


def test_meeting_times():
    people = [{"zone": "Europe/Oslo"}, {"zone": "America/New_York", "first_hour": 10}]
    result = result_of("find_meeting_times", people=people, day="2027-03-01")
    assert json.loads(result.content) == [
        {"starts": {"Europe/Oslo": "2027-03-01 16:00", "America/New_York": "2027-03-01 10:00"}}
    ]
