"""What people do with paused checkpoints."""

from rulesctl.runtime.approvals.deciding import Person, act, waiting

__all__ = ["Person", "act", "waiting"]
