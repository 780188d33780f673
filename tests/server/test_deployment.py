"""A browser and a job, through nginx with TLS as the manual sets it up, to two servers on one PostgreSQL."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from rulesctl.client import Client
from tests.server.provider import MockProvider, authorize_in, new_context
from tests.server.support import BIG, certificate_for_localhost, eventually, hurry, serve_command
from tests.support import cli, doc_blocks, free_port, program

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(folder, port, upstreams):
    """The manual's configuration, with only its ports and its folder changed."""
    [text] = doc_blocks("docs/server.md", "nginx")
    places = {"listen 443 ": f"listen 127.0.0.1:{port} ", "/etc/rulesctl": str(folder)}
    places |= {f":{given} ": f":{ours} " for given, ours in zip((8080, 8081), upstreams, strict=True)}
    for given, ours in places.items():
        assert given in text
        text = text.replace(given, ours)
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = folder / "nginx.conf"
    settings.write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {scratch}\n{text}}}"
    )
    command = [program("nginx", f"/usr/sbin:{os.environ['PATH']}"), "-e", "stderr", "-p", folder, "-c", settings]
    with subprocess.Popen(command) as process:
        try:
            eventually(lambda: process.poll() is not None or listens(port))
            assert process.poll() is None
            yield
        finally:
            process.terminate()


def test_two_servers_on_postgresql_behind_nginx_with_a_restart(browser, published, postgres, tmp_path, monkeypatch):
    certificate, _ = certificate_for_localhost(tmp_path)
    front, one, two = free_port(), free_port(), free_port()
    url = f"https://localhost:{front}"
    monkeypatch.setenv("RULESCTL_STORE", postgres.new_store())
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor())
        provider = stack.enter_context(MockProvider())
        id, secret = provider.register(url)
        monkeypatch.setenv("RULESCTL_OIDC_CLIENT_SECRET", secret)
        options = ["--public-url", url, "--oidc-issuer", provider.url, "--oidc-client-id", id]

        def start(port):
            return stack.enter_context(serve_command(published, *options, "--port", str(port)))[0]

        def kill(process):
            process.kill()
            process.wait()

        stack.enter_context(nginx(tmp_path, front, (one, two)))
        context = stack.enter_context(new_context(browser, ignore_https_errors=True))
        hurry(context)
        page, first = context.new_page(), start(one)
        job = Client(url, cli("tokens", "create", "agent@corp.example").stdout).start_job("shop", run_id="chat/7 b")
        assert job.before("note", {"text": "x" * 2_000_000}).outcome == "continue"
        pause = job.before("pay", BIG)
        step = f"{url}/checkpoints/{pause.checkpoint_id}"

        # The sign-in begins on the first server, and can only end on the second.
        page.goto(step)
        page.get_by_role("link", name="single sign-on").click()
        page.wait_for_url(provider.url + "/**")
        kill(first)
        second = start(two)
        authorize_in(page, provider.user("lead"))
        page.wait_for_url(step)
        assert [(each["name"], each["secure"]) for each in context.cookies(url)] == [("rulesctl_session", True)]
        page.get_by_label("Reason").fill("Agreed by phone")

        # The first comes back and both serve. Then it alone takes the second's form and session.
        start(one)
        inbox = context.new_page()
        inbox.goto(url)
        job.before("pay", {"amount": 777})
        expect(inbox.get_by_text("777").first).to_be_visible()
        kill(second)
        waiting = pool.submit(job.wait, pause, timeout=30)
        page.get_by_role("button", name="Approve").click()
        assert waiting.result().outcome == "continue"
        page.goto(step)
        expect(page.get_by_text("Agreed by phone").first).to_be_visible()
    assert "lead@corp.example" in cli("audit", "list").output
    cli("audit", "verify", status=0)
