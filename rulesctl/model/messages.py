"""Messages as steps.

A message goes by a step name that has a no-break space in it. A tool's name must be printable, and that is not, so no
tool can have one of these names.
"""

from typing import Literal

Speaker = Literal["user", "agent"]

SPEAKERS: tuple[Speaker, ...] = ("user", "agent")
STEP_OF: dict[Speaker, str] = {speaker: f"{speaker}\N{NO-BREAK SPACE}message" for speaker in SPEAKERS}
SPEAKER_OF: dict[str, Speaker] = {step: speaker for speaker, step in STEP_OF.items()}


def is_message(speaker: object, text: object) -> bool:
    return isinstance(speaker, str) and speaker in SPEAKERS and isinstance(text, str)
