"""The audit trail's filters, as a query string gives them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, field_validator

from rulesctl.language.times import in_utc
from rulesctl.model.decisions import Outcome
from rulesctl.runtime.events import Kind
from rulesctl.runtime.store.event_filter import Filter
from rulesctl.server.names import Name


class EventQuery(BaseModel):
    kind: Kind | None = None
    outcome: Outcome | None = None
    run: Name | None = None
    mission: Name | None = None
    rule: Name | None = Field(None, description="One that fired, was judged, or changed in a release.")
    since: datetime | None = Field(None, description="In UTC, unless it says.")
    until: datetime | None = Field(None, description="Up to, and not including, this time.")
    past: int | None = Field(None, ge=0, le=2**53, description="The last page's `next`.")

    @field_validator("*", mode="before")
    @classmethod
    def _blank_is_absent(cls, value: Any, info: Any) -> Any:
        """Gives an empty field its default, since a form sends its empty fields too."""
        return cls.model_fields[info.field_name].default if value == "" else value

    @field_validator("since", "until")
    @classmethod
    def _in_utc(cls, moment: datetime | None) -> datetime | None:
        try:
            return moment and in_utc(moment)
        except OverflowError:
            raise ValueError("it is outside the years 1 to 9999") from None

    def as_filter(self) -> Filter:
        return Filter(self.kind, self.outcome, self.run, self.mission, self.rule, self.since, self.until)
