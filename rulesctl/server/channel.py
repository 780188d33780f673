"""The release channel that a server follows."""

from functools import partial

from rulesctl.runtime.jobs.following import Channel
from rulesctl.runtime.jobs.releases import note_release
from rulesctl.runtime.store import Store


def served_channel(store: Store, source: str, trust_file: str, name: str) -> Channel:
    """The channel to follow.

    Each release goes into the store at once, so that every server of the store goes by its roles.
    """
    return Channel(source, trust_file, name, seen=partial(note_release, store))
