"""Where this machine keeps its state."""

import os
from pathlib import Path


def home() -> Path:
    """The state folder."""
    if given := os.environ.get("RULESCTL_HOME"):
        return Path(given)
    from platformdirs import user_state_path

    return user_state_path("rulesctl", appauthor=False)
