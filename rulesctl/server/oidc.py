"""Single sign-on: asking an OpenID Connect provider who someone is, by the code flow with PKCE."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client.errors import InvalidIDTokenError, InvalidUserInfoError, MismatchingIssuerError
from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App
from joserfc.errors import JoseError

from rulesctl.model.errors import Error, NotPermitted
from rulesctl.model.network import is_loopback
from rulesctl.runtime.store.tokens import hash_secret
from rulesctl.server.logs import log

CALLBACK = "/sign-in/callback"
_SECONDS = 10.0  # for all the requests of one step
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_TELL = "Tell whoever runs this server."
_ADVICE = {
    "invalid_client": f"{_TELL} Its client id or secret is wrong.",
    "invalid_grant": "The sign-in took too long, or was already used. Try again.",
    "access_denied": "You cancelled, or your account is not allowed to use this application.",
    "temporarily_unavailable": "Try again in a moment.",
}


class ProviderError(Error):
    """The provider is down, or it and this server are not set up for each other."""


def is_private(url: str) -> bool:
    """Whether what is sent there is hidden from the network."""
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))


def state_for(secret: str) -> str:
    """A sign-on's `state`. Its state, nonce and PKCE verifier all come from one secret, which its browser keeps."""
    return hash_secret(f"state {secret}")[:32]


def refusal(code: object) -> str:
    """Words for an OAuth error code. Anyone can put one in a link, so nothing but a code is repeated."""
    named = code if isinstance(code, str) and re.fullmatch(r"[a-z_]{1,40}", code) else "no reason given"
    return f"The sign-in provider refused (`{named}`).\n{_ADVICE.get(named, _TELL)}"


class IdentityProvider:
    """An OpenID Connect provider.

    Nothing is cached, so any server can finish a flow, and the provider's new keys count at once.
    """

    def __init__(self, issuer: str, client_id: str, client_secret: str, console_url: str) -> None:
        self.issuer, self.console_url = issuer, console_url.rstrip("/")
        self._client_id, self._client_secret = client_id, client_secret
        self._redirect_uri = self.console_url + CALLBACK
        try:
            self._tls = httpx2.create_ssl_context()  # once: Authlib makes a client for each request
        except OSError:
            raise Error("The certificates to trust can't be read.\nCheck SSL_CERT_FILE and SSL_CERT_DIR.") from None

    def check(self) -> None:
        """Logs what is wrong with the provider, before anybody tries it."""
        with suppress(ProviderError):
            asyncio.run(self.authorization_url(""))

    async def authorization_url(self, secret: str) -> str:
        async with self._client() as client:
            made = await client.create_authorization_url(
                self._redirect_uri,
                state=state_for(secret),
                nonce=hash_secret(f"nonce {secret}"),
                code_verifier=hash_secret(f"verifier {secret}"),
            )
            return str(made["url"])

    async def verified_email(self, secret: str, code: str) -> str:
        """The address of the person whom the code was given to, in lower case."""
        async with self._client() as client:
            verifier = hash_secret(f"verifier {secret}")
            token = await client.fetch_access_token(self._redirect_uri, code=code, code_verifier=verifier)
            claims = await client.parse_id_token(token, hash_secret(f"nonce {secret}"))
            if claims is None:
                raise ProviderError(f"The sign-in provider sent no ID token.\n{_TELL}")
            # The standard lets a provider keep these out of the ID token. Both must come from one answer.
            missing = "email" not in claims or "email_verified" not in claims
            if missing and claims.get("email_verified", True) is True and "userinfo_endpoint" in client.server_metadata:
                claims = await client.userinfo(token={**token, "userinfo": claims})
        return _verified_email(claims)

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[StarletteOAuth2App]:
        """Authlib's client, with the provider's settings loaded. Every failure is logged, and is a ProviderError."""
        client = StarletteOAuth2App(
            StarletteIntegration("oidc"),
            client_id=self._client_id,
            client_secret=self._client_secret,
            server_metadata_url=f"{self.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email",
                "code_challenge_method": "S256",
                "timeout": None,
                "verify": self._tls,
                "trust_env": self.issuer.startswith("https:"),  # a proxy for plain HTTP would be shown the secret
            },
        )
        try:
            async with asyncio.timeout(_SECONDS):
                metadata = await client.load_server_metadata()
                _require_endpoints(metadata)
                methods = metadata.get("token_endpoint_auth_methods_supported") or ()
                if "client_secret_post" in methods and "client_secret_basic" not in methods:
                    client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
                yield client
        except (
            *(ProviderError, httpx2.HTTPError, httpx2.InvalidURL, OSError, AuthlibBaseError, JoseError),
            *(ValueError, LookupError, TypeError, AttributeError),  # Authlib's, for an answer of the wrong shape
        ) as error:
            message = _explain(error)
            cause = repr(error).replace(self._client_secret, "…")[:400]
            log.warning("Single sign-on at %s failed. %s %s", self.issuer, message.partition("\n")[0], cause)
            raise ProviderError(message) from None


def _require_endpoints(metadata: Mapping[str, Any]) -> None:
    for name in (*_ENDPOINTS, *metadata.keys() & {"userinfo_endpoint"}):
        if not is_private(str(metadata.get(name))):
            raise ProviderError(f"The sign-in provider's settings have no https:// address as `{name}`.\n{_TELL}")


def _explain(error: Exception) -> str:
    match error:
        case ProviderError():
            return str(error)
        case httpx2.TransportError() | OSError():
            return "The sign-in provider can't be reached.\nTry again in a moment, or use a token."
        case httpx2.HTTPStatusError(response=response):
            advice = "Try again in a moment." if response.is_server_error else f"{_TELL} `--oidc-issuer` may be wrong."
            return f"The sign-in provider answered with HTTP {response.status_code}.\n{advice}"
        case MismatchingIssuerError():
            return f"The sign-in provider goes by another name than `--oidc-issuer` gives.\n{_TELL}"
        case InvalidIDTokenError() | InvalidUserInfoError() | JoseError():
            return f"The sign-in provider's answer failed verification.\n{_TELL} Its log has the cause."
        case AuthlibBaseError():
            return refusal(error.error)
    return f"The sign-in provider's answer is not OpenID Connect.\n{_TELL} `--oidc-issuer` may be wrong."


def _verified_email(claims: Mapping[str, Any]) -> str:
    email = claims.get("email")
    # Lower case turns a few other letters into ASCII ones, such as the Kelvin sign into k: another person's address.
    if not (isinstance(email, str) and email and email.lower().upper() == email.upper()):
        raise NotPermitted("The sign-in provider gave no usable email address.\nRoles go by address, so one is needed.")
    if claims.get("email_verified") is not True:
        raise NotPermitted(f"The sign-in provider has not verified {email}.\nVerify the address there, and try again.")
    return email.lower()
