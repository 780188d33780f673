"""rulesctl serve and tokens"""

import gc
import logging
import os
import re
import threading
from contextlib import suppress
from importlib.util import find_spec
from urllib.parse import urlsplit

import click

from rulesctl.cli import options
from rulesctl.cli.output import say, say_json, say_table
from rulesctl.language.periods import SECONDS_IN
from rulesctl.model.errors import missing_extra
from rulesctl.model.network import is_loopback
from rulesctl.model.wording import count_of
from rulesctl.runtime.store import open_store
from rulesctl.runtime.store import tokens as issuing


def _seconds(context: click.Context, parameter: click.Parameter, text: str) -> int:
    return options.duration(text, "ten years at most", 3650 * SECONDS_IN["d"])


def _web_address(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    """Checks an option's URL. No message repeats it, because a webhook's address is its secret."""
    if text is None:
        return None
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", text):
            if parameter.name == "public_url" and (parts.path.strip("/") or parts.query):
                raise click.BadParameter("the console needs a host of its own: give the URL without a path.")
            if parameter.name == "oidc_issuer":
                if parts.scheme == "http" and not is_loopback(parts.hostname):
                    raise click.BadParameter("give an https:// URL, since the client secret is sent there.")
                if parts.query or parts.fragment or parts.username or "/.well-known/" in parts.path:
                    raise click.BadParameter("give the issuer alone, with no query, user or /.well-known/ part.")
            return text
    raise click.BadParameter("give a URL that starts with https:// or http://.")


def _client_secret(issuer: str | None, client_id: str | None) -> str:
    """The OIDC client secret, from the environment.

    It can't be an option, since anyone on the machine can read a command line.
    """
    secret = os.environ.get("RULESCTL_OIDC_CLIENT_SECRET", "").strip()
    if bool(issuer) != bool(client_id):
        raise click.UsageError("Single sign-on needs both --oidc-issuer URL and --oidc-client-id ID.")
    if issuer and not secret:
        raise click.UsageError("Single sign-on needs the client's secret. Set RULESCTL_OIDC_CLIENT_SECRET.")
    return secret


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.levelname.lower()}: {self.format(record)}", err=True, colour="^(error|warning)")


@click.command(epilog=options.example("rulesctl serve --bundle https://rules.corp.example --trust trust.json"))
@options.bundle_options
@options.store_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks a free one.")
@click.option("--public-url", callback=_web_address, metavar="URL", help="Where people reach it.")
@click.option("--tls", type=click.Path(exists=True, dir_okay=False), nargs=2, metavar="CERT KEY", help="Serve HTTPS.")
@click.option("--oidc-issuer", callback=_web_address, metavar="URL", help="An OpenID Connect provider to sign in with.")
@click.option("--oidc-client-id", metavar="ID", help="This server's id there. Set RULESCTL_OIDC_CLIENT_SECRET too.")
@click.option(
    "--notify",
    envvar="RULESCTL_NOTIFY_URL",
    callback=_web_address,
    metavar="URL",
    help="A Slack-style webhook to tell of each pause. Default: RULESCTL_NOTIFY_URL.",
)
@click.option(
    "--poll",
    type=click.FloatRange(0.05, 3600),
    default=2,
    show_default=True,
    metavar="SECONDS",
    help="How often to look for a new release.",
)
def serve(
    source: str | None,
    trust: str | None,
    channel: str,
    store: str | None,
    host: str,
    port: int,
    public_url: str | None,
    tls: tuple[str, str] | None,
    oidc_issuer: str | None,
    oidc_client_id: str | None,
    notify: str | None,
    poll: float,
) -> None:
    """Serve the console and the JSON API. Everyone needs a role in access.yaml, and a token or single sign-on."""
    if source is None or trust is None:
        raise click.UsageError("Give both --bundle SOURCE and --trust FILE: a bundle is never used unverified.")
    if notify and not public_url and host in ("0.0.0.0", "::"):
        raise click.UsageError("--notify posts links, so with this --host it needs --public-url.")
    client_secret = _client_secret(oidc_issuer, oidc_client_id)
    if oidc_issuer and not public_url and host in ("0.0.0.0", "::"):
        raise click.UsageError("The provider sends people back here, so with this --host it needs --public-url.")
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart", "prometheus_client", "authlib"))):
        raise missing_extra("server", "`rulesctl serve`")
    from rulesctl.server.channel import served_channel
    from rulesctl.server.logs import log
    from rulesctl.server.notify import Notifier
    from rulesctl.server.oidc import IdentityProvider
    from rulesctl.server.running import Server
    from rulesctl.server.site import Site

    logging.getLogger().addHandler(_Log())
    log.setLevel(logging.INFO)
    opened = open_store(store)
    site = Site(opened, served_channel(opened, source, trust, channel), public_url)
    server = Server(site, host, port, tls)
    server.every(poll, site.channel.refresh)
    if oidc_issuer and oidc_client_id:
        site.provider = IdentityProvider(oidc_issuer, oidc_client_id, client_secret, public_url or server.url)
        threading.Thread(target=site.provider.check, daemon=True).start()  # jobs don't wait for the provider
    if notify:
        server.every(0.5, Notifier(opened, notify, public_url or server.url).post_due)
    if site.channel.bundle.rulebook.access is None:
        log.warning("The release has no Access document, so nobody can come in. Add access.yaml, and publish.")
    if host not in ("127.0.0.1", "::1", "localhost") and not tls and not (public_url or "").startswith("https:"):
        log.warning("Tokens and steps will cross the network unencrypted. Give --tls, or put an HTTPS proxy in front.")
    say(f"Serving the channel `{channel}`, bundle {site.channel.bundle.digest[:12]}, at {server.url}")
    gc.freeze()  # what is loaded by now stays, and need not be looked through at each collection
    gc.set_threshold(20_000)  # so that no collection holds the requests up for long
    with suppress(KeyboardInterrupt):
        server.serve_until_stopped()


@click.group(epilog=options.example("rulesctl tokens create lead@corp.example", "rulesctl tokens list"))
def tokens() -> None:
    """Manage who may use the server. A token says who is calling; access.yaml says what they may do."""


@tokens.command(epilog=options.example("export RULESCTL_TOKEN=$(rulesctl tokens create agent@corp.example)"))
@click.argument("email")
@click.option("--expires", callback=_seconds, default="90d", show_default=True, metavar="30d", help="Its lifetime.")
@click.option(
    "--for",
    "purpose",
    type=click.Choice(["jobs", "person"]),
    help="No token both runs jobs and decides them. Default: jobs if EMAIL is a jobRunner, and otherwise person.",
)
@options.store_option
@options.format_option()
def create(email: str, expires: int, purpose: issuing.Purpose | None, store: str | None, format_: str) -> None:
    """Print a new token. The store keeps only its hash, so it can't be shown again."""
    token, secret = issuing.create_token(open_store(store), email, expires, purpose)
    if format_ == "json":
        say_json({"token": secret, **token.as_record()})
    else:
        say(secret)
        say(f"Made the token {token.id} for {token.email}, good until {token.expires[:10]}. Copy it now.", err=True)


@tokens.command("list", epilog=options.example("rulesctl tokens list --format json"))
@options.store_option
@options.format_option()
def list_(store: str | None, format_: str) -> None:
    """List tokens, oldest first."""
    listed = issuing.list_tokens(open_store(store))
    if format_ == "json":
        say_json({"tokens": [token.as_record() for token in listed]})
    elif listed:
        rows = [(each.id, each.email, each.purpose or "unused", each.expires[:16], each.state) for each in listed]
        say_table(("ID", "EMAIL", "FOR", "EXPIRES (UTC)", "STATE"), rows)
    else:
        say("There are no tokens. `rulesctl tokens create EMAIL` makes one.")


@tokens.command(
    epilog=options.example("rulesctl tokens revoke 3f9a1c2b7d40", "rulesctl tokens revoke lead@corp.example")
)
@click.argument("name", metavar="ID|EMAIL")
@options.store_option
@options.format_option()
def revoke(name: str, store: str | None, format_: str) -> None:
    """Revoke one token, or all of one person's. Their console sessions end, single sign-ons too."""
    revoked = issuing.revoke_tokens(open_store(store), name)
    if format_ == "json":
        say_json({"tokens": [token.as_record() for token in revoked]})
    else:
        say(f"Revoked {count_of(len(revoked), 'token')} of {revoked[0].email}.")
