import datetime
import statistics
import subprocess
import sys

import pytest

from mechanician.errors import ToolError
from mechanician.tools.weather import PLACES, MiddleEarthWeatherAITools

forecast = MiddleEarthWeatherAITools().get_weather


def month(place, number):
    return [forecast(place, str(datetime.date(2030, number, day))) for day in range(1, 29)]


def degrees(text):
    return int(text.removesuffix("°C"))


def usual_high(place, number):
    return statistics.mean(degrees(day["high"]) for day in month(place, number))


def test_the_tool_explains_itself_and_needs_both_arguments():
    tools = MiddleEarthWeatherAITools()
    (tool,) = tools.get_tools()
    assert (tool.spec.name, tool.spec.read_only) == ("get_weather", True)
    assert "get_weather" in tools.get_ai_instructions()
    with pytest.raises(ToolError, match="date"):
        tool.run({"location": "Bree"})


def test_another_process_gives_the_same_forecast():
    code = (
        "from mechanician.tools.weather import MiddleEarthWeatherAITools as Tools;"
        "print(ascii(Tools().get_weather('Bree', '2030-03-25')))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == ascii(forecast("Bree", "2030-03-25"))


@pytest.mark.parametrize(
    ("spelling", "place"),
    [
        ("Imladris", "Rivendell"),
        (" LOTHLORIEN ", "Lothlórien"),
        ("helms deep", "Helm's Deep"),
        ("shire", "The Shire"),
        ("Hobbiton, the Shire", "Hobbiton"),
        ("near khazad dum", "Moria"),
    ],
)
def test_other_names_and_spellings_are_the_same_place(spelling, place):
    assert forecast(spelling, "2030-05-01") == forecast(place, "2030-05-01")
    assert forecast(spelling, "2030-05-01")["location"] == place


def test_every_name_leads_to_its_own_place():
    for names in (names.split("/") for places in PLACES.values() for names in places):
        assert {forecast(name, "2030-05-01")["location"] for name in names} == {names[0]}


def test_an_unknown_place_gets_the_nearest_and_is_told_so():
    answer = forecast("Rivendale", "2030-05-01")
    assert "Rivendale is not a known place" in answer.pop("warning")
    assert answer == forecast("Rivendell", "2030-05-01")
    assert "warning" in forecast("東京" * 100_000, "2030-05-01")


@pytest.mark.parametrize("date", ["", "today", "01/02/2030", "2030-02-30"])
def test_a_date_is_never_guessed(date):
    with pytest.raises(ToolError, match="YYYY-MM-DD"):
        forecast("Bree", date)


def test_a_time_of_day_is_ignored():
    assert forecast("Bree", "2030-05-01T23:30:00+02:00") == forecast("Bree", "2030-05-01")


def test_forecasts_fit_the_place_and_season():
    assert usual_high("Hobbiton", 7) > usual_high("Hobbiton", 1) + 10
    assert usual_high("Mordor", 1) > usual_high("Hobbiton", 1) > 0 > usual_high("Caradhras", 1)
    assert any("snow" in day["conditions"] for day in month("Caradhras", 1))
    for day in month("Hobbiton", 7) + month("Erebor", 1) + month("Harad", 1):
        assert degrees(day["low"]) < degrees(day["high"])
        assert "snow" not in day["conditions"] or degrees(day["high"]) <= 2
