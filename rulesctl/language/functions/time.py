"""Functions of times and durations."""

from collections.abc import Callable
from datetime import datetime, timedelta

from rulesctl.language import numbers, times
from rulesctl.language.functions.declaration import Function, metered, overload
from rulesctl.language.values import Meter, Unknown

_READING = 20  # the steps that it costs to read a time or find a zone


def _getter(
    name: str, words: str, of_time: Callable[[datetime], int], of_duration: Callable[[timedelta], int] | None = None
) -> Function:
    def in_zone(moment: datetime, zone: str) -> int:
        try:
            return of_time(moment.astimezone(times.read_zone(zone)))
        except OverflowError:
            raise Unknown("it leaves the years 1 to 9999") from None

    overloads = [overload("time -> number", of_time), overload("time, text -> number", in_zone, _READING)]
    overloads += [overload("duration -> number", of_duration)] if of_duration else []
    return Function(name, "method", (f"{words} of {{0}}", f"{words} of {{0}} in {{1}}"), *overloads)


def _whole(unit: timedelta, within: timedelta = timedelta.max) -> Callable[[timedelta], int]:
    return lambda duration: abs(duration) % within // unit * (-1 if duration < timedelta() else 1)


def _duration(meter: Meter, text: str) -> timedelta:
    meter.spend(_READING + 3 * min(len(text), 200))
    return times.read_duration(text)


_SECOND = timedelta(seconds=1)

TIME = (
    Function(
        "timestamp", "function", ("the time {0}", "the time {0} in {1}"),
        overload("text -> time", times.read_time, _READING),
        overload("text, text -> time", times.read_time, _READING),
        overload("number -> time", lambda seconds: times.from_unix_seconds(numbers.exact(seconds))),
        overload("time -> time", lambda moment: moment),
    ),
    Function(
        "duration", "function", "the duration {0}",
        metered("text -> duration", _duration), overload("duration -> duration", lambda each: each),
    ),
    _getter("getFullYear", "the year", lambda moment: moment.year),
    _getter("getMonth", "the month from 0", lambda moment: moment.month - 1),
    _getter("getDate", "the day of the month", lambda moment: moment.day),
    _getter("getDayOfMonth", "the day of the month from 0", lambda moment: moment.day - 1),
    _getter("getDayOfYear", "the day of the year from 0", lambda moment: moment.timetuple().tm_yday - 1),
    _getter("getDayOfWeek", "the weekday from Sunday as 0", lambda moment: moment.isoweekday() % 7),
    _getter("getHours", "the hours", lambda moment: moment.hour, _whole(3600 * _SECOND)),
    _getter("getMinutes", "the minutes", lambda moment: moment.minute, _whole(60 * _SECOND)),
    _getter("getSeconds", "the seconds", lambda moment: moment.second, _whole(_SECOND)),
    _getter(
        "getMilliseconds", "the milliseconds", lambda at: at.microsecond // 1000, _whole(_SECOND / 1000, _SECOND)
    ),
)  # fmt: skip
