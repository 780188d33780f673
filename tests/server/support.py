"""A real server on loopback, with a workspace of two missions and one person for each role."""

import asyncio
import html
import json
import re
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx2
import uvicorn.server
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from rulesctl.client import Client
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store.tokens import create_token
from rulesctl.server.channel import served_channel
from rulesctl.server.running import Server
from rulesctl.server.site import Site
from tests.support import RULESCTL, program, rule

# To stop, uvicorn sleeps a tenth of a second twice, and hundreds of servers are stopped.
uvicorn.server.asyncio = SimpleNamespace(**vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 20)})

BIG, SMALL = {"amount": 200}, {"amount": 5}
MEMBERS = {
    "manager": {"roles": ["workspaceManager"]},
    "settings": {"roles": ["settingsManager"]},
    "lead": {"roles": ["policyMaker"], "missions": ["shop"]},
    "other-lead": {"roles": ["policyMaker"], "missions": ["bank"]},
    "reviewer": {"roles": ["policyAuditor"]},
    "auditor": {"roles": ["auditor"]},
    "agent": {"roles": ["jobRunner"], "missions": ["shop"]},
    "other-agent": {"roles": ["jobRunner"], "missions": ["bank"]},
    "any-agent": {"roles": ["jobRunner"]},
    "both": {"roles": ["jobRunner", "workspaceManager"]},
}
RULES = [
    rule("large", "approvalRequired", tools=["pay"]),
    rule("draft", "approvalRequired", {"field": "output.draft", "equals": True}, tools=["report"]),
    rule("never", tools=["wipe"]),
    rule("no-pin", remove=["input.pin", "context.pin"]),
    rule("no-ssn", remove=["output.ssn"]),
    rule("free", check={"field": "context.tier", "equals": "free"}, tools=["upgrade"], onViolation="reject"),
    rule(
        "leak", check={"earlier": {"tool": "read", "where": {"field": "output.secret", "equals": True}}}, tools=["send"]
    ),
]


def write_access(repo, members=MEMBERS):
    listed = [{"email": f"{name}@corp.example", **member} for name, member in members.items()]
    repo.write("access.yaml", {"kind": "Access", "members": listed})


def write_workspace(repo):
    write_access(repo)
    repo.write("rules.yaml", *RULES)
    watched = {"field": "input.amount", "greaterThan": {"expr": "values.watched"}}
    repo.write("missions/shop/rules.yaml", rule("shop-watch", check=watched, tools=["refund"], status="shadow"))
    repo.write("missions/shop/values.yaml", {"kind": "Value", "id": "watched", "value": 100})
    repo.write("missions/bank/rules.yaml", rule("bank-only", "warning", tools=["wire"]))
    policy = {
        "requireMission": False,
        "mustPassViolation": {"alternatives": ["reject", "pause"]},
        "unsupportedController": {"alternatives": ["wait"]},
    }
    repo.write("policy.yaml", {"kind": "Policy", **policy})


_PLAIN = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the system's certificates would take longer than a test


class Console(httpx2.Client):
    def __init__(self, url, token):
        super().__init__(base_url=url, trust_env=False, verify=_PLAIN, timeout=30)
        self.entry = token and self.submit("/sign-in", token=token)

    def submit(self, path, **fields):
        proof = re.search(r'name="csrf" value="(\w+)"', self.get("/sign-in").text)[1]
        return self.post(path, data={"csrf": proof, **fields})

    def words(self, path):
        response = self.get(path)
        assert response.status_code == 200, response.text
        return words_of(response)


def words_of(response):
    return " ".join(html.unescape(re.sub(r"(?s)<svg.*?</svg>|<[^>]*>", " ", response.text)).split())


def eventually(holds):
    deadline = time.monotonic() + 20
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def serve_command(repo, *arguments):
    """`rulesctl serve` in a process of its own, and its address."""
    command = [*RULESCTL, "serve", "--bundle", repo.dest, "--trust", repo.trust, "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def certificate_for_localhost(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=localhost"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    signed = builder.add_extension(names, False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (folder / "tls.crt").write_bytes(signed.public_bytes(pem))
    (folder / "tls.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return folder / "tls.crt", folder / "tls.key"


class Served:
    def __init__(self, repo, store, server, site):
        self.repo, self.store, self.server, self.site, self.url = repo, store, server, site, server.url
        self.http, self._tokens = httpx2.Client(base_url=self.url, trust_env=False, verify=_PLAIN, timeout=30), {}

    def token(self, name):
        if name not in self._tokens:
            self._tokens[name] = create_token(self.store, f"{name}@corp.example", 3600)[1]
        return self._tokens[name]

    def client(self, name="agent"):
        return Client(self.url, self.token(name))

    def ask(self, name, method, path, body=None, **options):
        headers = {"Authorization": f"Bearer {self.token(name)}"} if name else {}
        return self.http.request(method, path, json=body, headers=headers, **options)

    def console(self, name):
        """A browser's view without a browser. Nobody signs in if the name is None."""
        return Console(self.url, name and self.token(name))

    def pause(self, mission="shop", input=BIG, tool="pay"):
        job = self.client("any-agent").start_job(mission)
        decision = job.before(tool, input)
        assert decision.outcome == "pause"
        return job, decision

    def decide(self, decision, action="approve", name="manager", **more):
        body = {"action": action, "reason": "Looked at it", **more}
        return self.ask(name, "POST", f"/v1/checkpoints/{decision.checkpoint_id}/decide", body)


@contextmanager
def serving(repo, location, source=None, **options):
    store = open_store(location)
    site = Site(store, served_channel(store, str(source or repo.dest), str(repo.trust), "stable"), **options)
    server = Server(site, "127.0.0.1", 0)
    thread = threading.Thread(target=server.serve_until_stopped)
    thread.start()
    served = Served(repo, store, server, site)
    try:
        yield served
    finally:
        served.http.close()
        site.closing = server.should_exit = True
        thread.join()


class Webhook(HTTPServer):
    """Keeps what is posted to it. It answers with each of `statuses` in turn, and then with 200."""

    def __init__(self, *statuses, retry_after="0"):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.retry_after = retry_after
        self.url, self.posts, self.statuses = f"http://127.0.0.1:{self.server_port}/hook/SECRET", [], list(statuses)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def hurry(context):
    """Runs the timers of a browser's pages eight times as fast, so that a test need not wait for the next refresh."""
    context.add_init_script("{ const set = setTimeout; window.setTimeout = (work, ms) => set(work, ms / 8); }")


_FEATURES_OFF = (
    # Each window would otherwise load the pop-ups of its address bar, and keep a spare process.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    # Playwright's own list, which ours replaces. Several of these would use the network.
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,"
    "HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,"
    "OptimizationHints,PaintHolding,PreconnectToSearch,SuppressFullscreenFromUnfocusedView,"
    "TcpPortRandomizationWin,ThirdPartyStoragePartitioning"
)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--no-first-run", f"--disable-features={_FEATURES_OFF}", *(f"--disable-{name}" for name in quiet)]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        yield browser
        browser.close()
