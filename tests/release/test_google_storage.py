"""Keyless sign-in to Google Cloud, with every address in the credentials and the storage itself on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest

from rulesctl.bundle.buckets import Bucket
from rulesctl.bundle.storage import Unreachable
from rulesctl.model.errors import Error, SourceUnavailable
from tests.support import free_port


class Google(BaseHTTPRequestHandler):
    """GitHub's token issuer, Google's token exchange, and one stored file."""

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        bearer, status = self.headers.get("Authorization", "").removeprefix("Bearer "), 200
        if self.path == "/oidc" and bearer == "runner-secret":
            reply = {"value": "workflow-identity"}
        elif self.path == "/sts" and self.server.trusts and parse_qs(body)[b"subject_token"] == [b"workflow-identity"]:
            reply = {"access_token": "federated", "expires_in": 3600}
        elif self.path.startswith("/corp") and bearer == "federated":
            reply = bearer
        else:
            status, reply = 400, {"error": "invalid_grant", "error_description": "The repository is not trusted."}
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {
            "ETag": '"1"',
            "Last-Modified": self.date_time_string(),
            "Content-Length": len(data),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = respond

    def log_message(self, *arguments):
        pass


@pytest.fixture
def google(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Google) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.trusts, server.url = True, f"http://127.0.0.1:{server.server_port}"
        account = {  # as google-github-actions/auth writes it
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/github",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{server.url}/sts",
            "credential_source": {
                "url": f"{server.url}/oidc",
                "headers": {"Authorization": "Bearer runner-secret"},
                "format": {"type": "json", "subject_token_field_name": "value"},
            },
        }
        server.sign_in = lambda **keys: (tmp_path / "account.json").write_text(json.dumps(account | keys))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
        monkeypatch.setenv("GOOGLE_BASE_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_the_credentials_that_keyless_sign_in_writes_are_used(google):
    google.sign_in()
    assert Bucket("gs://corp/rules", 10).read("x", 99) == b'"federated"'


def test_a_refused_sign_in_is_named_without_the_secret(google):
    google.sign_in()
    google.trusts = False
    with pytest.raises(SourceUnavailable, match=r"refused.*not trusted") as refused:
        Bucket("gs://corp/rules", 10).read("x", 99)
    assert "runner-secret" not in str(refused.value)
    assert not isinstance(refused.value, Unreachable)
    google.sign_in(token_url=f"http://127.0.0.1:{free_port()}/sts")
    with pytest.raises(Unreachable):
        Bucket("gs://corp/rules", 10).read("x", 99)
    google.sign_in(credential_source=None)
    with pytest.raises(Error, match="GOOGLE_APPLICATION_CREDENTIALS is not usable"):
        Bucket("gs://corp/rules", 10)
