"""Made-up but repeatable forecasts for Middle-earth."""

import datetime
import difflib
import math
import random
import re
import unicodedata
from typing import NamedTuple

from mechanician import files
from mechanician.errors import ToolError
from mechanician.messages import JsonObject
from mechanician.text import one_line
from mechanician.tools.base import AITools

HOTTEST_DAY = 200  # of the year


class Climate(NamedTuple):
    winter_high: int  # degrees Celsius
    summer_high: int
    wetness: float  # the share of days with rain or snow
    dry_skies: tuple[str, ...]


# Each place is its usual name, then its other names.
PLACES = {
    Climate(7, 22, 0.4, ("sunny", "partly cloudy", "overcast", "morning mist")): (
        "Hobbiton/Bag End",
        "The Shire/Sûza",
        "Bywater",
        "Buckland/Bucklebury/Brandy Hall/Crickhollow",
        "Michel Delving",
        "Tuckborough/Great Smials",
        "Bree/Prancing Pony",
        "The Old Forest",
    ),
    Climate(9, 23, 0.28, ("clear", "sunny", "partly cloudy", "silver mist")): (
        "Rivendell/Imladris/Last Homely House",
        "Lothlórien/Lórien/Golden Wood/Caras Galadhon",
    ),
    Climate(9, 20, 0.48, ("sea fog", "bright and breezy", "overcast")): (
        "The Grey Havens/Mithlond",
        "Lindon",
    ),
    Climate(3, 18, 0.42, ("overcast", "foggy", "clear and blustery")): (
        "Weathertop/Amon Sûl",
        "The Barrow-downs/Tyrn Gorthad",
        "Fornost/Norbury",
        "Eregion/Hollin",
    ),
    Climate(-10, 6, 0.55, ("clear and cold", "low cloud", "thick fog")): (
        "Caradhras/Redhorn/Barazinbar",
        "The Misty Mountains/Hithaeglir",
        "Moria/Khazad-dûm/Dwarrowdelf",
    ),
    Climate(-18, 5, 0.3, ("clear and cold", "leaden skies")): (
        "Forochel/Forodwaith",
        "Angmar/Carn Dûm",
    ),
    Climate(-1, 20, 0.35, ("clear", "partly cloudy", "overcast")): (
        "Erebor/Lonely Mountain",
        "Dale",
        "Lake-town/Esgaroth",
        "The Iron Hills",
    ),
    Climate(5, 21, 0.52, ("gloomy", "misty", "overcast")): (
        "Mirkwood/Greenwood/Eryn Lasgalen/Woodland Realm",
        "Dol Guldur",
        "Fangorn/Entwood",
        "The Dead Marshes",
    ),
    Climate(6, 26, 0.28, ("sunny", "bright and breezy", "high cloud")): (
        "Edoras/Meduseld",
        "Rohan/Riddermark/Calenardhon",
        "Helm's Deep/Hornburg",
        "Isengard/Orthanc/Angrenost",
    ),
    Climate(12, 30, 0.22, ("sunny", "clear", "partly cloudy", "hazy")): (
        "Minas Tirith/Minas Anor/White City/Mundburg",
        "Gondor",
        "Osgiliath",
        "Ithilien/Henneth Annûn",
        "Dol Amroth",
        "Pelargir",
    ),
    Climate(19, 40, 0.03, ("ash clouds", "choking fumes", "dark and smoky")): (
        "Mordor/Gorgoroth/Black Land",
        "Mount Doom/Orodruin/Amon Amarth",
        "Barad-dûr/Dark Tower/Lugbúrz",
        "The Black Gate/Morannon",
    ),
    Climate(8, 24, 0.2, ("gloomy", "chill mist")): ("Minas Morgul/Minas Ithil", "Cirith Ungol"),
    Climate(24, 42, 0.04, ("blazing sun", "clear", "blowing sand")): ("Harad/Haradwaith", "Umbar"),
}


class MiddleEarthWeatherAITools(AITools):
    instruction_set_directory = files.INSTRUCTIONS / "weather"
    reads_outside = False

    def get_weather(self, location: str, date: str) -> JsonObject:
        day = _day(date)
        name = _plain(location)
        if not name:
            raise ToolError("The location is empty. Name a place in Middle-earth.")
        known = {
            _plain(alias): (names.partition("/")[0], climate)
            for climate, places in PLACES.items()
            for names in places
            for alias in names.split("/")
        }
        # In "Hobbiton, the Shire" the first name is the more exact.
        mentioned = [alias for alias in known if f" {alias} " in f" {name} "]
        if mentioned:
            return _forecast(*known[min(mentioned, key=name.index)], day)
        place, climate = known[difflib.get_close_matches(name[:100], known, 1, cutoff=0)[0]]
        warning = f"{one_line(location)} is not a known place. The nearest name is {place}."
        return {"warning": warning} | _forecast(place, climate, day)


def _day(text: str) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(text.strip()).date()
    except ValueError:
        raise ToolError(f"{one_line(text)!r} is not a date. Write it as YYYY-MM-DD.") from None


def _plain(name: str) -> str:
    """The name without case, accents, punctuation or a leading article."""
    letters = re.sub("[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", name.casefold()))
    return " ".join(re.findall(r"\w+", letters)).removeprefix("the ")


def _forecast(place: str, climate: Climate, day: datetime.date) -> JsonObject:
    # Of a generator's methods, only `random` gives the same numbers in every Python version.
    dice = random.Random(f"{place} {day}").random
    summer = (1 + math.cos(math.tau * (day.timetuple().tm_yday - HOTTEST_DAY) / 365)) / 2
    usual_high = climate.winter_high + (climate.summer_high - climate.winter_high) * summer
    high = round(usual_high + 8 * dice() - 4)
    low = high - 4 - round(6 * dice())
    if dice() < climate.wetness:
        rain = (
            "light rain",
            "rain showers",
            "heavy rain",
            "thundery rain" if high > 20 else "rain",
        )
        skies: tuple[str, ...] = ("light snow", "snow", "heavy snow") if high <= 2 else rain
        chance = 60 + 5 * round(7 * dice())
    else:
        skies, chance = climate.dry_skies, 5 * round(8 * climate.wetness * dice())
    return {
        "location": place,
        "date": day.isoformat(),
        "conditions": skies[int(dice() * len(skies))],
        "chance_of_snow" if high <= 2 else "chance_of_rain": f"{chance}%",
        "high": f"{high}°C",
        "low": f"{low}°C",
        "wind": f"{3 + round(35 * dice() ** 2)} km/h",
    }
