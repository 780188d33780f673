"""Signing in with a real browser: single sign-on, several tabs, and sessions that end."""

import pytest
from playwright.sync_api import expect

from rulesctl.server.oidc import IdentityProvider
from tests.server.provider import MockProvider, authorize_in, new_context
from tests.server.support import words_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def tab(context, url):
    page = context.new_page()
    page.goto(url)
    return page


def enter(page, token):
    page.get_by_label("Your token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def approve(page):
    page.get_by_label("Reason").fill("Agreed by phone")
    page.get_by_role("button", name="Approve").click()


def test_single_sign_on_keeps_the_page_through_every_failure(browser, served):
    wanted, faults = f"{served.url}/audit?kind=end", []
    with new_context(browser) as context:
        page = context.new_page()
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        single_sign_on, alert = page.get_by_role("link", name="single sign-on"), page.get_by_role("alert")
        with MockProvider() as provider:
            served.site.provider = IdentityProvider(provider.url, *provider.register(served.url), served.url)
            page.goto(wanted)
            single_sign_on.click()
            page.get_by_role("button", name="Deny").click()
            expect(alert).to_contain_text("refused (access_denied)")
            single_sign_on.click()
            authorize_in(page, provider.user("manager", email_verified=False))
            expect(alert).to_contain_text("has not verified manager@corp.example")
            single_sign_on.click()
            authorize_in(page, provider.user("lead"))
            page.wait_for_url(wanted)
            expect(page.get_by_text("lead@corp.example")).to_be_visible()
        context.clear_cookies()
        page.goto(wanted)
        single_sign_on.click()
        expect(alert).to_contain_text("can't be reached")
        enter(page, served.token("lead"))
        page.wait_for_url(wanted)
    assert not faults


def test_tabs_with_older_forms(browser, served):
    """Without scripts, so that no form is refreshed."""
    job, pause = served.pause()
    step, token = f"{served.url}/checkpoints/{pause.checkpoint_id}", served.token("lead")
    with browser.new_context(java_script_enabled=False) as context:
        first, second, third = (tab(context, url) for url in (served.url + "/rules", step, served.url + "/audit"))
        enter(first, token)
        first.wait_for_url("**/rules")
        enter(second, token)
        second.wait_for_url(step)

        first.get_by_role("button", name="Sign out").click()
        first.wait_for_url("**/sign-in")
        enter(third, token)
        expect(third.get_by_role("alert")).to_contain_text("out of date")
        enter(third, token)
        third.wait_for_url("**/audit")

        approve(second)
        expect(second.get_by_role("alert")).to_contain_text("NOT recorded")
        second.get_by_role("link", name="Back to the page").click()
        second.wait_for_url(step)

        with served.store.write() as connection:
            connection.execute("UPDATE sessions SET expires = '2000'")
        approve(second)
        expect(second.get_by_role("alert")).to_contain_text("NOT recorded. Your session had ended")
        assert job.wait(pause, timeout=0).outcome == "pause"
        enter(second, token)
        second.wait_for_url(step)
        approve(second)
        assert job.wait(pause, timeout=20).outcome == "continue"

        third.get_by_role("button", name="Sign out").click()  # its form is from the session that expired
        third.wait_for_url("**/sign-in")
        assert "/sign-in" in tab(context, step).url


@pytest.mark.parametrize("header", [{"Sec-Fetch-Site": "cross-site"}, {"Origin": "http://127.0.0.1:1"}], ids=str)
def test_forms_from_other_sites_are_refused(served, header):
    _, pause = served.pause()
    for console in (served.console("lead"), served.console(None)):
        console.headers.update(header)
        for path in ("/sign-in", "/sign-out", f"/checkpoints/{pause.checkpoint_id}"):
            form = {"token": served.token("lead"), "action": "approve", "reason": "Fine"}
            assert console.submit(path, **form).status_code == console.submit(path, csrf="old").status_code == 403


def test_the_way_back_is_the_page_that_held_the_form(served):
    console = served.console(None)
    for page, back in (("/?page=2&search=a+b", "/?page=2&search=a+b"), ("//a.invalid", "/")):
        sent = console.post("/checkpoints/1", headers={"Referer": served.url + page, "Origin": served.url})
        form = console.get(sent.headers["location"])
        assert "NOT recorded" in words_of(form) and form.url.params["next"] == back
    for path, back in (("/checkpoints/1", "/checkpoints/1"), ("/audit/verify", "/")):  # with no referrer
        assert console.get(console.post(path).headers["location"]).url.params["next"] == back
    assert console.post("/sign-out").headers["location"] == "/sign-in"
