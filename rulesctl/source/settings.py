"""Policy, Controller and Access documents, as model values."""

import unicodedata

import msgspec

from rulesctl.language.periods import read_period
from rulesctl.model.settings import SITUATIONS, Access, Controller, Controls, Member, Policy
from rulesctl.source.document import Document


def read_policy(document: Document) -> Policy:
    data = document.data
    given = {name: data[name] for name in SITUATIONS if name in data}
    defaults = msgspec.convert({name: each["default"] for name, each in given.items() if "default" in each}, Controls)
    alternatives = {
        name: tuple(sorted(others))
        for name, each in given.items()
        if (others := set(each.get("alternatives", ())) - {getattr(defaults, SITUATIONS[name])})
    }
    timeout = read_period(data["approvalTimeout"]) if "approvalTimeout" in data else None
    share = data.get("recordPayloads", False)
    recorded = bool(share) if share in (0, 1) else share
    return Policy(defaults, alternatives, data.get("requireMission"), recorded, timeout)


def read_controller(document: Document) -> Controller:
    given = {key: value for key, value in document.data.items() if key in Controller.__struct_encode_fields__}
    return msgspec.convert(given, Controller, strict=False)  # the schema takes 4096.0 for an integer


def read_access(document: Document) -> Access:
    return Access(
        tuple(
            Member(
                member["email"].lower(),
                tuple(sorted(set(member["roles"]))),
                member.get("github"),
                tuple(sorted({unicodedata.normalize("NFC", name) for name in member.get("missions", ())})) or None,
                member.get("gitlab"),
            )
            for member in document.data["members"]
        )
    )
