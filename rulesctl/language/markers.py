"""What can stand in the place of a value."""

import enum
from typing import Final


class Marker(enum.Enum):
    ABSENT = "absent"  # unlike null, which is still an output
    UNREADABLE = "unreadable"


ABSENT: Final = Marker.ABSENT
UNREADABLE: Final = Marker.UNREADABLE
