"""What it takes to approve a paused step: how many people, and within what time."""

from collections.abc import Iterable

from rulesctl.language.periods import period_words
from rulesctl.language.structs import Frozen


class ApprovalTerms(Frozen, frozen=True):
    people: int = 1
    timeout: int | None = None  # in seconds, from the pause

    def asks_more_than(self, other: "ApprovalTerms") -> bool:
        """Whether these terms take more people, or leave less time."""
        return strictest([self, other]) != other

    @property
    def words(self) -> str:
        """The terms in words, such as "by 2 people within 4 hours". Empty for one person at any time."""
        period = period_words(self.timeout) if self.timeout else ""
        within = period and f"within {period if period[0].isdigit() else f'1 {period}'}"
        return f"{f'by {self.people} people' * (self.people > 1)} {within}".strip()


def strictest(approvals: Iterable[ApprovalTerms]) -> ApprovalTerms:
    """The most people and the shortest time-out of any."""
    listed = list(approvals)
    timeouts = [each.timeout for each in listed if each.timeout]
    return ApprovalTerms(max((each.people for each in listed), default=1), min(timeouts, default=None))
