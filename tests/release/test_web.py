"""Loading from real HTTP servers on loopback."""

import gzip
import hashlib
import ipaddress
import sqlite3
import ssl
import threading
import time
import tracemalloc
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from rulesctl import Error, SourceUnavailable, UntrustedBundle, limits
from rulesctl.bundle import state
from rulesctl.bundle.loading import StaleRelease, load_verified
from rulesctl.release.keys import write_private_key
from tests.release.support import KEYS, limit_of, trust_of
from tests.support import cli

DAY = 86_400
BOMB = gzip.compress(b" " * 16 * limits.MIB, 1) * 8


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        with suppress(OSError):
            self.server.behave(self)

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", **headers):
        self.server.statuses.append(status)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def files(self):
        data = (self.server.root / self.path.partition("?")[0].removeprefix("/rules/")).read_bytes()
        etag = f'"{hashlib.sha256(data).hexdigest()}"'
        self.reply(304) if self.headers["If-None-Match"] == etag else self.reply(200, data, ETag=etag)

    def forever(self, start, piece, pause=0):
        self.wfile.write(start)
        while not self.server.over.wait(pause):
            self.wfile.write(piece)


def answers(status, body=b"", **headers):
    return lambda request: request.reply(status, body, **headers)


@pytest.fixture
def serve(shelf):
    shelf.stock()
    servers = []

    def start(behave=Handler.files, tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.root, server.behave, server.requests, server.statuses = shelf.root, behave, [], []
        server.over, server.url = threading.Event(), f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/rules"
        server.stop = lambda: (server.over.set(), server.shutdown(), server.server_close())
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.stop()


def load(url, trust=None, **options):
    return load_verified(url, trust or trust_of(), "stable", **options)


def test_a_second_load_asks_only_whether_the_release_changed(serve, shelf):
    server = serve()
    assert limit_of(load(server.url)) == limit_of(load(server.url + "/")) == 100
    assert server.statuses == [200, 200, 304]
    assert server.requests[-1][1]["Cache-Control"] == "no-cache"
    shelf.stock(5, sequence=11)
    assert limit_of(load(server.url)) == 5
    with closing(sqlite3.connect(state.home() / "releases.db")) as database:
        assert database.execute("SELECT count(*) FROM bundles").fetchone() == (1,)


def test_not_modified_skips_no_check(serve, shelf, monkeypatch):
    shelf.stock(expires=int(time.time()) + 60)
    server = serve()
    load(server.url)
    with pytest.raises(UntrustedBundle, match="signatures"):
        load(server.url, trust_of("b"))
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9 + 61)
    with pytest.raises(UntrustedBundle, match="expired"):
        load(server.url)
    assert server.statuses[-1] == 304


OK = b"HTTP/1.0 200 OK\r\n"
FAULTS = {
    "404": (answers(404), SourceUnavailable, "404 Not Found"),
    "401": (answers(401), SourceUnavailable, "RULESCTL_SOURCE_TOKEN"),
    "500": (answers(500), SourceUnavailable, "500 Internal Server Error"),
    "304 unasked": (answers(304), SourceUnavailable, "304"),
    "loop": (lambda it: it.reply(302, Location=it.path), SourceUnavailable, "redirects more than 5"),
    "endless redirect": (
        lambda it: it.forever(b"HTTP/1.0 302 Found\r\nLocation: /\r\n\r\n", b"x" * 65_536),
        SourceUnavailable,
        "redirects more than 5",
    ),
    "redirect to a file": (answers(302, Location="file:///rules"), SourceUnavailable, "not https"),
    "html": (answers(200, b"<!doctype html><title>Sign in</title>"), UntrustedBundle, "a web page"),
    "not http": (lambda it: it.wfile.write(b"\x00\xff\r\n\r\n"), SourceUnavailable, "can't be reached"),
    "cut short": (answers(200, b"{", Content_Length="900"), SourceUnavailable, "can't be reached"),
    "endless": (lambda it: it.forever(OK + b"\r\n", b" " * 65_536), UntrustedBundle, "larger than 1 MiB"),
    "gzip bomb": (answers(200, BOMB, Content_Encoding="gzip"), UntrustedBundle, "larger than 1 MiB"),
    "stall": (lambda it: it.server.over.wait(), SourceUnavailable, "within the time-out"),
    "dripped headers": (lambda it: it.forever(OK + b"X: ", b"x", 0.02), SourceUnavailable, "within the time-out"),
    "dripped body": (lambda it: it.forever(OK + b"\r\n", b" ", 0.02), SourceUnavailable, "within the time-out"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_server_gives_a_clear_error_in_bounded_memory(serve, fault):
    behave, error, complaint = FAULTS[fault]
    load(serve().url)  # imports are not what is measured
    server = serve(behave)
    tracemalloc.start()
    try:
        with pytest.raises(error, match=complaint):
            load(server.url, timeout=0.2 if "within" in complaint else 30)
        assert tracemalloc.get_traced_memory()[1] < 10 * limits.MIB
    finally:
        tracemalloc.stop()


def test_an_endless_bundle_is_cut_off(serve, monkeypatch):
    monkeypatch.setattr(limits, "BUNDLE_BYTES", 2 * limits.MIB)
    server = serve(lambda it: it.files() if "channels" in it.path else FAULTS["endless"][0](it))
    with pytest.raises(UntrustedBundle, match="bundle is larger"):
        load(server.url)


def test_a_token_is_never_sent_on_to_another_host(serve, monkeypatch):
    monkeypatch.setenv("RULESCTL_SOURCE_TOKEN", "secret\n")
    other = serve()
    first = serve(
        lambda it: it.reply(307, Location=other.url[:-6] + it.path[6:] if "moved" in it.path else "/moved" + it.path)
    )
    assert limit_of(load(first.url)) == 100
    assert [headers["Authorization"] for _, headers in first.requests] == ["Bearer secret"] * 4
    assert [headers["Authorization"] for _, headers in other.requests] == [None] * 2


def test_no_credential_is_sent_in_the_clear_or_put_in_a_message(serve):
    server = serve(answers(500))
    port = urlsplit(server.url).port
    wrapping = server.url.replace(f":{port}", f":{port + 65536}")  # our server, once cut to 16 bits
    for url, token, complaint in [
        (server.url.replace("127.0.0.1", "127.1"), "secret", "unencrypted"),  # our server, by a name not known as local
        (server.url, "secret\nX: y", "no header can hold"),
        (server.url.replace("//", "//me:secret@"), None, "name or password"),
        (wrapping, "secret", "not a valid URL"),
        (server.url + "?sig=secret", None, "500"),
    ]:
        with pytest.raises(Error, match=complaint) as caught:
            load(url, token=token)
        assert "secret" not in str(caught.value)
    assert [path for path, _ in server.requests] == ["/rules/channels/stable.json?sig=secret"]


def test_https_checks_the_certificate_and_never_drops_to_http(serve, tmp_path, monkeypatch):
    name, key, now = x509.Name.from_rfc4514_string("CN=rules"), KEYS["b"], datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    (tmp_path / "tls.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    write_private_key(tmp_path / "tls.pem", key, None)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "tls.crt", tmp_path / "tls.pem")
    server, plain = serve(tls=tls), serve()
    with pytest.raises(SourceUnavailable, match="certificate"):
        load(server.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "tls.crt"))
    assert limit_of(load(server.url, token="secret")) == 100
    server.behave = answers(302, Location=plain.url)
    with pytest.raises(SourceUnavailable, match="not https"):
        load(server.url)
    assert not plain.requests


def test_the_last_good_release_stands_in_for_a_day_after_it_was_confirmed(serve, shelf, monkeypatch):
    server, start = serve(), time.time()
    load(server.url)
    monkeypatch.setattr(time, "time", lambda: start + 5 * DAY)
    load(server.url)  # a 304 confirms it
    server.stop()
    monkeypatch.setattr(time, "time", lambda: start + 5.9 * DAY)
    with pytest.warns(StaleRelease, match="can't be reached"):
        assert limit_of(load(server.url)) == 100
    cli("verify", server.url, "--trust", shelf.trust, status=2)
    for days in (6.1, 4):  # standing in confirmed nothing, and a clock set back earns nothing
        monkeypatch.setattr(time, "time", lambda days=days: start + days * DAY)
        with pytest.raises(SourceUnavailable, match="too old"):
            load(server.url)
    monkeypatch.setattr(time, "time", lambda: start + 6.1 * DAY)
    with pytest.warns(StaleRelease):
        load(server.url, max_stale=2 * DAY)


@pytest.mark.parametrize("fault", ["404", "401", "html", "endless", "wrong key", "older", "changed bundle"])
def test_it_never_stands_in_for_an_answer(serve, shelf, fault):
    server = serve()
    load(server.url)
    server.behave, error, _ = FAULTS.get(fault, (Handler.files, UntrustedBundle, ""))
    shelf.stock(5, signers="c" if fault == "wrong key" else "a", sequence=9 if fault == "older" else 11)
    if fault == "changed bundle":
        shelf.bundle.write_bytes(b"{}")
    with pytest.raises(error):
        load(server.url)


@pytest.mark.parametrize("change", ["removed key", "floor", "digest", "expiry", "edited"])
def test_it_is_verified_again(serve, shelf, monkeypatch, change):
    shelf.stock(expires=int(time.time()) + 60)
    server = serve()
    load(server.url)
    server.behave = answers(503)
    with pytest.warns(StaleRelease):
        load(server.url)
    if change == "floor":
        shelf.stock(sequence=11)
        shelf.load()
    elif change == "expiry":
        monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9 + 61)
    elif change == "edited":
        with closing(sqlite3.connect(state.home() / "releases.db")) as database, database:
            database.execute("UPDATE bundles SET data = ?", (shelf.bundle.read_bytes().replace(b"100", b"900"),))
    with pytest.raises(UntrustedBundle, match="can't stand in"):
        load(server.url, trust_of("b" if change == "removed key" else "a"), digest="0" if change == "digest" else None)
    if change == "edited":
        server.behave = Handler.files
        assert limit_of(load(server.url)) == 100
