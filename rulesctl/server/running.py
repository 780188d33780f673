"""A server's life: its socket, and the work that it does between requests."""

import socket
import threading
from collections.abc import Callable
from types import FrameType

import uvicorn

from rulesctl.model.errors import Error
from rulesctl.runtime.store.counts import save_counts
from rulesctl.server.app import create_app
from rulesctl.server.logs import log
from rulesctl.server.site import Site

_COUNTING_SECONDS = 2.0
# uvloop takes one connection from each socket in a turn of its loop. With one socket, the last of a hundred jobs that
# came over from a dead server waited three times as long as a request does.
_ACCEPTED_AT_ONCE = 32


class Server(uvicorn.Server):
    """The HTTP server. It listens from the moment that it is made, so that `url` is known and early callers queue."""

    def __init__(self, site: Site, host: str, port: int, certificate: tuple[str, str] | None = None) -> None:
        certificate_file, key_file = certificate or (None, None)
        config = uvicorn.Config(
            create_app(site),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=15,
            ssl_certfile=certificate_file,
            ssl_keyfile=key_file,
        )
        super().__init__(config)
        try:
            config.load()
        except OSError:
            raise Error("The TLS certificate or its key can't be used.\nGive two PEM files that match.") from None
        self._site, self._socket, self._stopped = site, _listen(host, port), threading.Event()
        self._chores: list[threading.Thread] = []
        self.every(_COUNTING_SECONDS, lambda: save_counts(site.store))
        name = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if certificate else 'http'}://{name}:{self._socket.getsockname()[1]}"

    def every(self, seconds: float, chore: Callable[[], None]) -> None:
        def repeat() -> None:
            while not self._stopped.wait(seconds):
                try:
                    chore()
                except Exception:  # whatever it was, the channel must still be followed
                    log.exception("A background task failed, and will be tried again.")

        self._chores.append(threading.Thread(target=repeat, name="rulesctl-chore", daemon=True))

    def serve_until_stopped(self) -> None:
        for chore in self._chores:
            chore.start()
        try:
            self.run([self._socket, *(self._socket.dup() for _ in range(_ACCEPTED_AT_ONCE - 1))])
        finally:
            self._stopped.set()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._site.closing = True  # those who wait on a pause get their answer now
        super().handle_exit(sig, frame)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise Error(f"Can't listen on {host}, port {port}: {cause}.\nChoose another --host or --port.") from None
    # Connections inherit this. Without it, each answer's body would wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
