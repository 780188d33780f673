"""Telling a webhook of each pause. The store is the queue, so posts survive a restart and servers share them."""

import html
from typing import Any

import httpx2

from rulesctl.model.errors import StoreError
from rulesctl.model.logs import one_line
from rulesctl.runtime.approvals import waiting
from rulesctl.runtime.store import Store
from rulesctl.runtime.store.notices import due_notices, lease_notice, reschedule_notice
from rulesctl.runtime.store.pauses import Waiting
from rulesctl.runtime.timestamps import from_now, now
from rulesctl.server import wire
from rulesctl.server.logs import log

_POST_SECONDS = 10.0
_LEASE_SECONDS = 60.0  # after which another server takes over from one that died while posting
_LONGEST_DELAY = 300.0
_MOST_CAUSES = 5


class Notifier:
    """Posts pauses to a webhook. It retries a failed post ever more slowly, for as long as the step waits."""

    def __init__(self, store: Store, url: str, console_url: str, first_delay: float = 1.0) -> None:
        self._store, self._url, self._console_url, self._first_delay = store, url, console_url.rstrip("/"), first_delay
        self._http = httpx2.Client(timeout=_POST_SECONDS, trust_env=url.startswith("https:"))
        self._quiet_until = ""

    def post_due(self) -> None:
        if now() < self._quiet_until:
            return
        try:
            with self._store.read() as connection:
                attempts = due_notices(connection)
            due = [each for each in waiting(self._store) if each.pause.id in attempts] if attempts else []
            # The least tried go first, so one that the webhook never takes holds up no other.
            for each in sorted(due, key=lambda each: attempts[each.pause.id]):
                if not self._deliver(each):
                    return
        except StoreError as error:
            log.error("Pauses can't be posted. %s", one_line(error))
            self._quiet_until = from_now(10)

    def _deliver(self, each: Waiting) -> bool:
        with self._store.write() as connection:
            attempt = lease_notice(connection, each.pause.id, from_now(_LEASE_SECONDS))
        if attempt is None:
            return True
        failure, asked = self._post(message_for(each, f"{self._console_url}/checkpoints/{each.pause.id}"))
        delay = min(max(asked, self._first_delay * 2 ** min(attempt - 1, 20)), _LONGEST_DELAY)
        with self._store.write() as connection:
            reschedule_notice(connection, each.pause.id, from_now(delay) if failure else None)
        if failure:
            log.warning("The webhook %s. The checkpoint %s is posted again in %g s.", failure, each.pause.id, delay)
            self._quiet_until = from_now(min(asked, _LONGEST_DELAY))
        return not failure

    def _post(self, message: dict[str, Any]) -> tuple[str, float]:
        """Posts one message. Returns why that failed, if it did, and the delay that the webhook asks for.

        Its address is never named.
        """
        headers = {"Content-Type": "application/json"}
        try:
            with self._http.stream("POST", self._url, content=wire.encode(message), headers=headers) as response:
                asked = response.headers.get("Retry-After", "")
                failure = "" if response.is_success else f"answered {response.status_code}"
                return failure, float(asked) if asked.isdecimal() else 0
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            return f"can't be reached ({type(error).__name__})", 0


def message_for(each: Waiting, link: str) -> dict[str, Any]:
    """The message for a pause.

    It holds no value from the step, and the tool's name, which the agent chooses, can't become markup.
    """
    pause = each.pause
    place = f" in the mission {each.mission}" if each.mission else ""
    headline = f"A step waits for a decision{place}: {pause.phase} {pause.tool[:120]}"
    lines = [f"• {cause.message[:200]} ({cause.rule[:100]})" for cause in pause.causes[:_MOST_CAUSES]]
    lines += [f"• and {more} more"] if (more := len(pause.causes) - _MOST_CAUSES) > 0 else []
    # Slack reads these three as the start of a mention, a link or an entity, and takes 3,000 characters a section.
    words = html.escape("\n".join([headline, *lines]), quote=False)[:3000]
    blocks = [
        {"type": "section", "text": {"type": "plain_text", "text": words, "emoji": False}},
        {"type": "section", "text": {"type": "mrkdwn", "text": f"<{link}|Review it in the console>", "verbatim": True}},
    ]
    plain = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return {"text": f"{words}\n{link}", "blocks": blocks, **plain}
