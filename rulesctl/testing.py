"""For a rule author's own tests. Nothing here is signed, and the audit trail says so."""

import os

from rulesctl.bundle.contents import digest_of, encode_bundle
from rulesctl.lint import read_clean
from rulesctl.runtime.jobs.bundle import Bundle
from rulesctl.source.locating import find_policies

__all__ = ["load_unsigned"]


def load_unsigned(policies: str | os.PathLike[str] | None = None) -> Bundle:
    """The rules in a working tree. Raises if they do not lint."""
    rulebook = read_clean(find_policies(policies)).rulebook
    data = encode_bundle(rulebook)
    return Bundle(rulebook, data, digest_of(data))
