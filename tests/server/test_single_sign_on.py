"""Single sign-on against a provider on loopback. test_sign_in.py has it in a browser."""

import socket
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

from rulesctl.runtime.store.tokens import list_tokens, revoke_tokens
from rulesctl.server.callers import Secret, identify
from rulesctl.server.oidc import IdentityProvider
from tests.server.provider import MockProvider
from tests.server.support import serving, words_of
from tests.support import cli, free_port

SETTINGS, TOKEN, NEXT = "/.well-known/openid-configuration", "/oauth2/token", "/audit?kind=end&run=a%20b"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def running(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sso")
    with pytest.MonkeyPatch.context() as patch, MockProvider() as provider:
        patch.setenv("RULESCTL_HOME", str(folder / "state"))
        with serving(published, folder / "store.db") as served:
            yield served, provider
    served.store.close()


@pytest.fixture
def provider(running):
    served, provider = running
    provider.changes.clear()
    served.site.provider = IdentityProvider(provider.url, *provider.register(served.url), served.url)
    return provider


@pytest.fixture
def served(running):
    return running[0]


def begin(console, next=NEXT):
    return console.get("/sign-in/sso", params={"next": next})


def sign_on(served, provider, name="lead", next=NEXT, **claims):
    """The browser, and the last answer that it got."""
    console = served.console(None)
    answer = begin(console, next)
    if answer.status_code == 303:
        answer = console.get(provider.authorize(answer.headers["location"], provider.user(name, **claims)))
    return console, answer


def assert_refused(console, answer, status, words):
    assert answer.status_code == status and words in words_of(answer), words_of(answer)
    assert urlencode({"next": NEXT}) in answer.text and console.get("/").status_code == 303


def test_the_code_flow_with_pkce_gives_a_persons_session(served, provider):
    console, answer = sign_on(served, provider, "both", email="Both@Corp.example")
    assert answer.headers["location"] == NEXT and "both@corp.example" in console.words("/")
    asked, verifier = provider.asked["/oauth2/authorize"], provider.asked[TOKEN]["code_verifier"]
    assert (asked["code_challenge_method"], asked["code_challenge"]) == ("S256", create_s256_code_challenge(verifier))
    assert verifier not in asked.values() and list(console.cookies) == ["rulesctl_session"]

    session = console.cookies["rulesctl_session"]
    caller = identify(served.store, served.site.channel.about, Secret(session, is_session=True))
    assert "jobRunner" in caller.roles and caller.may("decide") and not caller.may("run")
    assert console.post("/v1/jobs", json={}, headers={"Authorization": f"Bearer {session}"}).status_code == 401
    revoke_tokens(served.store, "both@corp.example")
    assert console.get("/").status_code == 303


def test_signing_out_leaves_no_token(served, provider):
    console, _ = sign_on(served, provider, "auditor")
    assert [each.purpose for each in list_tokens(served.store) if each.email == "auditor@corp.example"] == ["person"]
    console.submit("/sign-out")
    assert all(each.email != "auditor@corp.example" for each in list_tokens(served.store))


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        *(({"email_verified": value}, "has not verified lead@") for value in (False, None, "false", "true", 1)),
        ({"email": None}, "no usable email"),
        ({"email": "\u212aim@corp.example"}, "no usable email"),
        ({"email": "<i>@corp.example"}, "<i>@corp.example has no role here"),
        ({"email": "agent@corp.example"}, "has no role here"),
    ],
)
def test_only_a_verified_address_with_a_role_comes_in(served, provider, claims, words):
    assert_refused(*sign_on(served, provider, **claims), 403, words)


def issue_id_tokens(provider, other_key=False, **changes):
    """The provider moves to a new key, and signs ID tokens with these claims changed."""
    key, other = (ECKey.generate_key(parameters={"kid": "new"}) for _ in range(2))

    def reissue(answer):
        asked = provider.asked["/oauth2/authorize"]
        claims = {"iss": provider.url, "sub": "lead", "aud": asked["client_id"], "nonce": asked["nonce"]}
        claims |= {"iat": 1, "exp": 2**32} | changes
        return answer | {"id_token": jwt.encode({"alg": "ES256", "kid": "new"}, claims, other if other_key else key)}

    provider.changes[SETTINGS] = lambda settings: settings | {"id_token_signing_alg_values_supported": ["ES256"]}
    provider.changes |= {TOKEN: reissue, "/jwks": lambda _: KeySet([key]).as_dict(private=False)}


def test_a_new_key_and_an_address_that_only_userinfo_has(served, provider):
    issue_id_tokens(provider)
    assert sign_on(served, provider)[1].headers["location"] == NEXT


@pytest.mark.parametrize(
    "change",
    [{"nonce": "old"}, {"aud": "other"}, {"iss": "https://a.invalid"}, {"exp": 2}, {"sub": "x"}, {"other_key": True}],
    ids=str,
)
def test_an_id_token_that_is_not_for_this_sign_in(served, provider, change):
    issue_id_tokens(provider, **change)
    assert_refused(*sign_on(served, provider), 502, "failed verification")


@pytest.mark.parametrize(
    ("path", "change", "words"),
    [
        (SETTINGS, lambda _: 404, "HTTP 404"),
        (SETTINGS, lambda _: "<html>", "not OpenID Connect"),
        (SETTINGS, lambda _: [], "not OpenID Connect"),
        (SETTINGS, lambda given: given | {"issuer": "https://a.invalid"}, "another name"),
        (SETTINGS, lambda given: given | {"token_endpoint": "http://a.invalid"}, "no https:// address"),
        (SETTINGS, lambda given: given | {"jwks_uri": None}, "no https:// address"),
        (TOKEN, lambda _: 503, "HTTP 503"),
        (TOKEN, lambda _: {}, "no ID token"),
        (TOKEN, lambda given: given | {"id_token": "a.b"}, "failed verification"),
        ("/jwks", lambda _: {}, "provider's answer"),
    ],
)
def test_a_provider_that_answers_wrongly(served, provider, path, change, words, caplog):
    provider.changes[path] = change
    assert_refused(*sign_on(served, provider), 502, words)
    assert f"Single sign-on at {provider.url} failed" in caplog.text


def test_a_provider_that_is_down_or_silent(served, provider, monkeypatch, caplog):
    monkeypatch.setattr("rulesctl.server.oidc._SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (free_port(), silent.getsockname()[1]):
            served.site.provider = IdentityProvider(f"http://127.0.0.1:{port}", "id", "secret", served.url)
            assert_refused(*sign_on(served, provider), 502, "can't be reached")
    assert served.console("lead").get("/").status_code == 200
    caplog.clear()
    served.site.provider.check()
    assert "can't be reached" in caplog.text


def test_the_client_secret(served, provider, caplog):
    id, secret = provider.register(served.url, "client_secret_post")
    provider.changes[SETTINGS] = lambda given: given | {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    served.site.provider = IdentityProvider(provider.url + "/", id, secret, served.url + "/")
    assert sign_on(served, provider)[1].headers["location"] == NEXT
    served.site.provider = IdentityProvider(provider.url, id, "WRONG", served.url)
    console, answer = sign_on(served, provider)
    assert_refused(console, answer, 502, "client id or secret is wrong")
    assert "WRONG" not in answer.text + caplog.text


def test_a_flow_belongs_to_one_browser_and_one_tab(served, provider):
    console, other = served.console(None), served.console(None)
    first, second = (
        provider.authorize(begin(console, next).headers["location"], provider.user("lead")) for next in (NEXT, "/rules")
    )
    begin(other)
    assert_refused(other, other.get(first), 400, "began in another browser")
    theirs = dict(parse_qsl(urlsplit(begin(other).headers["location"]).query))["state"]
    swapped = other.get("/sign-in/callback", params=dict(parse_qsl(urlsplit(second).query)) | {"state": theirs})
    assert_refused(other, swapped, 502, "failed verification")
    assert console.get(first).headers["location"] == NEXT
    assert console.get(first).headers["location"] == "/rules"  # used already, but the browser is signed in


def test_abandoned_flows_dont_pile_up_and_next_stays_on_this_site(served, provider):
    console = served.console(None)
    for _ in range(5):
        begin(console, "/?search=" + "a" * 900)
    assert len(console.cookies) == 3
    for next in ("//a.invalid", "https://a.invalid", "/sign-in/sso", "/" + "a" * 5000):
        assert sign_on(served, provider, next=next)[1].headers["location"] == "/"


def test_a_server_without_a_provider(served):
    served.site.provider = None
    assert "single sign-on" not in served.console(None).words("/sign-in")
    assert {served.http.get(path).status_code for path in ("/sign-in/sso", "/sign-in/callback")} == {404}


def test_settings_that_cant_work_are_named(published, monkeypatch):
    given = ["serve", "--bundle", published.dest, "--trust", published.trust, "--oidc-client-id", "id"]
    issuer = "https://id.invalid"
    assert "RULESCTL_OIDC_CLIENT_SECRET" in cli(*given, "--oidc-issuer", issuer, status=2).output
    monkeypatch.setenv("RULESCTL_OIDC_CLIENT_SECRET", "secret")
    cases = {
        "needs both": [],
        "give an https:// URL": ["--oidc-issuer", "http://id.invalid"],
        "the issuer alone": ["--oidc-issuer", issuer + SETTINGS],
        "needs --public-url": ["--oidc-issuer", issuer, "--host", "0.0.0.0"],
    }
    for words, arguments in cases.items():
        assert words in cli(*given, *arguments, status=2).output
