"""What people do with paused checkpoints."""

from rulesctl.runtime.approvals.deciding import act, waiting
from rulesctl.runtime.people import Person

__all__ = ["Person", "act", "waiting"]
