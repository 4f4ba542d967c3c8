"""Time zone tools. Their instructions are in `instructions/`, beside this file."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from mechanician.tools import AITools, ToolError, tool


@dataclass
class Person:
    zone: str
    first_hour: int = 9
    last_hour: int = 17


@dataclass
class Slot:
    starts: dict[str, str]  # the local time in each zone


class TimezonesAITools(AITools):
    # Declared in instructions/tool_instructions.json, so its arguments are plain JSON.
    def convert_time(self, time: str, from_zone: str, to_zone: str) -> str:
        given = datetime.fromisoformat(time).replace(tzinfo=find_zone(from_zone))
        if given.utcoffset() != given.replace(fold=1).utcoffset():
            raise ToolError(f"The clocks change then in {from_zone}. Ask for the time in UTC.")
        return f"{given.astimezone(find_zone(to_zone)):%A %Y-%m-%d %H:%M} in {to_zone}"

    @tool(read_only=True)
    def find_meeting_times(self, people: list[Person], day: date) -> list[Slot]:
        """Find one-hour slots that are within everyone's working hours.

        Args:
            people: Each person's IANA time zone, and their hours if those are not 9 to 17.
            day: The day in the first person's zone.
        """
        if not people:
            raise ToolError("Name at least one person.")
        midnight = datetime.combine(day, time(), find_zone(people[0].zone)).astimezone(UTC)
        starts = (midnight + timedelta(hours=hour) for hour in range(24))
        return [
            Slot({each.zone: f"{local(start, each):%Y-%m-%d %H:%M}" for each in people})
            for start in starts
            if all(is_at_work(start, each) for each in people)
        ]


def is_at_work(start: datetime, person: Person) -> bool:
    clock = local(start, person)
    return person.first_hour <= clock.hour + clock.minute / 60 <= person.last_hour - 1


def local(moment: datetime, person: Person) -> datetime:
    return moment.astimezone(find_zone(person.zone))


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError) as error:
        raise ToolError(f"{name!r} is not a time zone. Use a name such as Europe/Oslo.") from error
