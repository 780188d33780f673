"""What a change to the rules does: its direction, the calls that show it, and the traffic that it touches."""

from rulesctl.diff.changes import Change, Review, Witness
from rulesctl.diff.comparing import compare, compare_rulebooks
from rulesctl.diff.rendering import render
from rulesctl.diff.replay import with_replay

__all__ = ["Change", "Review", "Witness", "compare", "compare_rulebooks", "render", "with_replay"]
