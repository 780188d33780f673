"""The state of the trail's hash chains. Verifying reads every event, so it goes on in the background."""

import threading
import time
from typing import NamedTuple

from rulesctl.model.errors import StoreError
from rulesctl.model.logs import one_line
from rulesctl.runtime.audit.chains import Damage, verify
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.runs import all_runs
from rulesctl.runtime.timestamps import now
from rulesctl.server.logs import log

_PATIENCE_SECONDS = 0.3
_REST = 100  # unless asked for, verifying takes at most one part in this many of the server's time


class ChainStatus(NamedTuple):
    time: str
    counts: dict[str | None, tuple[int, int]]  # by mission: events and runs
    damage: list[tuple[str | None, Damage]]  # each with its run's mission


class ChainCheck:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._worker: threading.Thread | None = None
        self._last: ChainStatus | None = None
        self._fresh_until = 0.0
        self.pages_under_way = 0  # the console counts them, on its event loop

    def state(self, *, again: bool = False) -> tuple[ChainStatus | None, bool]:
        """The last result, and whether a newer one is on its way."""
        with self._lock:
            worker, started = self._worker, False
            if worker is None or (not worker.is_alive() and (again or time.monotonic() > self._fresh_until)):
                worker = self._worker = threading.Thread(target=self._verify, name="rulesctl-verify", daemon=True)
                worker.start()
                started = True
        worker.join(_PATIENCE_SECONDS if started else 0)
        running = worker.is_alive()
        return self._last, running

    def _give_way(self, done: int) -> None:
        """Waits briefly while pages are being served.

        They would wait for Python's lock at every row, and take several times as long.
        """
        until = time.monotonic() + _PATIENCE_SECONDS
        while self.pages_under_way and time.monotonic() < until:
            time.sleep(0.01)

    def _verify(self) -> None:
        began, moment = time.monotonic(), now()
        try:
            verified = verify(self._store, advance=self._give_way)
            with self._store.read() as connection:
                missions = {run.id: run.mission for run in all_runs(connection)}
        except StoreError as error:
            log.error("The trail can't be verified. %s", one_line(error))
            self._last = None
            return
        counts: dict[str | None, tuple[int, int]] = {}
        for run, (length, _) in verified.heads.items():
            events, runs = counts.get(missions.get(run), (0, 0))
            counts[missions.get(run)] = (events + length - verified.erased.get(run, 0), runs + 1)
        self._last = ChainStatus(moment, counts, [(missions.get(each.run), each) for each in verified.damage])
        self._fresh_until = time.monotonic() + _REST * (time.monotonic() - began)
