"""Finding the latest events at which the controller was asked."""

from rulesctl.runtime.events import Event
from rulesctl.runtime.store.backend import Connection

_SEARCHED = 200_000  # of the latest events, so that the search costs the same in a store of any size
_MOST = 500


def latest_judgements(connection: Connection) -> list[Event]:
    """Checkpoints and re-evaluations, newest first. The caller reads their results, since a payload may match too."""
    query = """SELECT id, run, position, time, kind, outcome, mission, checkpoint, fired, body, hash FROM events
        WHERE id > (SELECT max(id) FROM events) - ?
        AND (kind = 'checkpoint' AND checkpoint IS NULL OR kind = 'action' AND body LIKE ?)
        AND (body LIKE ? OR body LIKE ?) ORDER BY id DESC LIMIT ?"""
    patterns = '{"action":"reevaluate"%', '%"answer":{"model":%', '%"verdict":"failed"%'
    return list(map(Event._make, connection.execute(query, (_SEARCHED, *patterns, _MOST)).fetchall()))
