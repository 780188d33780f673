"""An OpenID Connect provider on loopback, whose answers a test can change."""

import json
import re
import threading
import warnings
from functools import cache
from types import SimpleNamespace

import flask
import httpx2
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from joserfc.jwk import RSAKey
from werkzeug.serving import make_server

from rulesctl.server.oidc import CALLBACK
from tests.server.support import _PLAIN

with warnings.catch_warnings(record=True):  # it uses parts of Authlib that are deprecated
    import oidc_provider_mock
    from oidc_provider_mock import _storage
    from oidc_provider_mock._app import OpenIDCode

# Making an RSA key is slow, and so is the check when one is imported. Every provider has the same one.
_storage.jose = SimpleNamespace(RSAKey=SimpleNamespace(generate_key=cache(_storage.jose.RSAKey.generate_key)))
_imported = cache(lambda text: RSAKey.import_key(json.loads(text)))

# Its last release for Python 3.11 was written for an older Authlib. These touch only Authlib's provider side.
if "get_jwt_config" in vars(OpenIDCode):
    FlaskOAuth2Request.redirect_uri = property(lambda request: request.payload.redirect_uri)
    FlaskOAuth2Request.data = property(lambda request: request.payload.data)
    OpenIDCode.resolve_client_private_key = lambda code, client: _imported(json.dumps(code.get_jwt_config(None)["key"]))
    OpenIDCode.get_client_claims = lambda code, client: {"iss": code.get_jwt_config(None)["iss"], "aud": client.id}


class MockProvider:
    """It is at `localhost` and the console at `127.0.0.1`, so to a browser they are two sites."""

    def __init__(self):
        app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        app.after_request(self._answer)
        self.changes, self.asked = {}, {}  # by path: a function of the JSON answer, and the last request's values
        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://localhost:{self._server.server_port}"
        self.http = httpx2.Client(base_url=self.url, trust_env=False, verify=_PLAIN, timeout=30)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.http.close()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, response):
        self.asked[flask.request.path] = flask.request.values.to_dict()
        if change := self.changes.get(flask.request.path):
            changed = change(response.json)
            if isinstance(changed, int):
                response.status_code = changed
            else:
                response.set_data(changed if isinstance(changed, str) else json.dumps(changed))
        return response

    def register(self, console_url, method="client_secret_basic"):
        """A new client's id and secret."""
        body = {"redirect_uris": [console_url + CALLBACK], "token_endpoint_auth_method": method}
        client = self.http.post("/oauth2/clients", json=body).json()
        return client["client_id"], client["client_secret"]

    def user(self, name, **claims):
        claims = {"email": f"{name}@corp.example", "email_verified": True} | claims
        self.http.put(f"/users/{name}", json={key: value for key, value in claims.items() if value is not None})
        return name

    def authorize(self, url, name):
        """Where the provider sends a browser back to, once that user has agreed."""
        return self.http.post(url, data={"sub": name}).headers["location"]


def new_context(browser, **options):
    """The provider's page links a style sheet on another host, which is never fetched."""
    context = browser.new_context(**options)
    # A pattern, since a function would hold up every request for as long as the test waits outside Playwright.
    context.route(re.compile(r"^https?://(?!(127\.0\.0\.1|localhost):)"), lambda route: route.abort())
    return context


def authorize_in(page, name):
    page.get_by_placeholder("sub").fill(name)
    page.get_by_role("button", name="Authorize").click()
