"""Reading and writing times and durations, to the microsecond. A time is always held in UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from fractions import Fraction
from functools import lru_cache

from rulesctl.language.values import Unknown

MICROSECOND, EPOCH = timedelta(microseconds=1), datetime(1970, 1, 1, tzinfo=UTC)
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([Tt ]\d\d:\d\d(:\d\d(\.\d{1,12})?)?([Zz]|[-+]\d\d(:?[0-5]\d)?)?)?", re.ASCII
).fullmatch
_OFFSET = re.compile(r"([-+]?)([01]?\d|2[0-3]):([0-5]\d)", re.ASCII).fullmatch
# The zone database also has files such as `localtime`, which differ from one machine to the next.
_ZONE = re.compile(r"[A-Z][\w+-]{0,30}(/[A-Z][\w+-]{0,30}){0,2}", re.ASCII).fullmatch
_UNITS: dict[str, int | Fraction] = {
    "ns": Fraction(1, 1000),
    "us": 1,
    "ms": 1000,
    "s": 10**6,
    "m": 60 * 10**6,
    "h": 3600 * 10**6,
}
_PART = rf"([0-9]{{1,18}}(?:\.[0-9]{{0,18}})?|\.[0-9]{{1,18}})({'|'.join(_UNITS)})"
_LONGEST = timedelta(days=3_652_500)


def read_time(text: str, zone: str = "UTC") -> datetime:
    """The time that a text spells, in UTC. A date, or a time without an offset, is read in `zone`. Raises Unknown."""
    place = read_zone(zone)
    try:
        if not _TIME(text):
            raise ValueError
        if text[16:19] == ":60":  # a leap second
            return read_time(f"{text[:17]}59{text[19:]}", zone).replace(microsecond=0) + timedelta(seconds=1)
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo is None:
            moment = datetime.combine(moment, moment.time(), place)  # five times as quick as `replace`
            if place is UTC:
                return moment
            if moment.utcoffset() != moment.replace(fold=1).utcoffset():
                raise Unknown("the clocks change then, so the time is skipped or comes twice")
        return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise Unknown("it is no time like 2027-01-31T09:30:00Z, and no date") from None


def from_unix_seconds(seconds: Fraction | int) -> datetime:
    try:
        return EPOCH + int(seconds * 10**6) * MICROSECOND
    except OverflowError:
        raise Unknown("it leaves the years 1 to 9999") from None


def unix_seconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(seconds=1)


@lru_cache(maxsize=1024)
def read_zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    if offset := _OFFSET(name):
        return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3])) * (-1 if offset[1] == "-" else 1))
    from zoneinfo import ZoneInfo

    try:
        if not _ZONE(name):
            raise ValueError
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise Unknown("it is no time zone like Europe/Paris or -05:00") from None


def read_duration(text: str) -> timedelta:
    if len(text) > 200 or not re.fullmatch(rf"[-+]?(0|({_PART})+)", text):
        raise Unknown("it is no duration like 24h or 1h30m; the largest unit is the hour")
    microseconds = int(sum(Fraction(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, text)))
    if microseconds > _LONGEST // MICROSECOND:
        raise Unknown("it is longer than 10,000 years")
    return microseconds * MICROSECOND * (-1 if text.startswith("-") else 1)


def time_text(moment: datetime) -> str:
    return f"{moment.replace(tzinfo=None, microsecond=0).isoformat()}{_fraction(moment.microsecond)}Z"


def duration_text(duration: timedelta) -> str:
    seconds, microseconds = divmod(abs(duration) // MICROSECOND, 10**6)
    return f"{'-' * (duration < timedelta())}{seconds}{_fraction(microseconds)}s"


def _fraction(microseconds: int) -> str:
    return f".{microseconds:06}".removesuffix("000") if microseconds else ""


def in_utc(moment: datetime) -> datetime:
    """The same moment in UTC. One with no offset is taken to be in UTC already. May raise OverflowError."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
