"""Times as the store writes them."""

import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache


def now() -> str:
    second, micros = divmod(time.time_ns() // 1000, 1_000_000)
    return f"{_up_to(second)}{micros:06}Z"


@lru_cache(maxsize=1)  # writing a whole time takes 2% of a checkpoint
def _up_to(second: int) -> str:
    return timestamp(datetime.fromtimestamp(second, UTC)).removesuffix("000000Z")


def timestamp(moment: datetime) -> str:
    """The time as text of a fixed width and in UTC, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def from_now(seconds: float) -> str:
    return timestamp(datetime.now(UTC) + timedelta(seconds=seconds))
