"""Guarantees: what an author claims of all the rules together. They are in no bundle."""

from typing import Literal

from rulesctl.language.expressions import Always, Condition
from rulesctl.language.structs import Frozen
from rulesctl.model.rules import Rule, Scope


class Guarantee(Frozen, frozen=True):
    id: str
    name: str
    at_least: Literal["pause", "reject"]
    condition: Condition = Always()
    tools: tuple[str, ...] = ()  # globs; with none, every step
    except_tools: tuple[str, ...] = ()
    scope: Scope = ()
    status: Literal["active", "inactive"] = "active"
    description: str = ""

    def as_rule(self) -> Rule:
        """The rule that would do exactly what is claimed. A guarantee is linted, linked and compared in this form."""
        rejects = self.at_least == "reject"
        return Rule(
            self.id,
            self.name,
            ("before",),
            self.condition,
            severity="mustPass" if rejects else "approvalRequired",
            rejects=rejects,
            scope=self.scope,
            status=self.status,
            tools=self.tools,
            except_tools=self.except_tools,
            description=self.description,
        )
