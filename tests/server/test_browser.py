"""The console in a real Chromium."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.server.support import BIG, hurry, serving, write_workspace
from tests.support import rule

MARKUP = "\"'></textarea></title><img src=x id=planted><script>document.title='ran'</script>{{7*7}}"


def sign_in(page, served, name, path):
    """Gives a list that fills with the page's errors and its requests to other hosts."""
    faults = []
    hurry(page.context)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(served.url) or faults.append(request.url))
    page.goto(served.url + path)
    page.get_by_label("Your token").fill(served.token(name))
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(served.url + path)
    return faults


def test_a_person_signs_in_and_approves_and_the_job_goes_on(browser, served):
    with browser.new_page() as page, ThreadPoolExecutor() as pool:
        faults = sign_in(page, served, "lead", "/")
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        _, other = served.pause(input={"amount": 999})
        pay = served.client().start_job("shop").guard(lambda amount: f"paid {amount}", name="pay", timeout=30)
        paying = pool.submit(pay, 200)
        card = page.locator("article", has=page.locator(".matched", has_text="200"))
        card.get_by_label("Reason").fill("Agreed by phone")
        place = card.bounding_box()

        served.decide(other)
        served.pause(input={"amount": 777})
        expect(page.locator(".matched", has_text="777")).to_be_visible()
        expect(page.get_by_text("No longer waiting.")).to_be_visible()
        assert card.bounding_box() == pytest.approx(place, abs=1) and not paying.done()
        card.get_by_role("button", name="Approve").click()
        expect(page.get_by_text("Approved by lead@corp.example: Agreed by phone")).to_be_visible()
        assert paying.result() == "paid 200" and not faults


def test_markup_stays_text_and_every_page_fits_a_phone(browser, repo, tmp_path):
    write_workspace(repo)
    wide = MARKUP + "W" * 150
    value = {"kind": "Value", "id": "text", "value": wide}
    memory = {"kind": "Memory", "id": "seen", "tools": ["look"], "key": "input.id", "description": wide}
    check = {"expr": f"memory.seen[values.text] != '' && input.to != {json.dumps(wide)}"}
    odd = rule("odd", "approvalRequired", check, name=MARKUP, message=wide, description=wide, exceptTools=["look"])
    repo.write("odd.yaml", value, memory, odd)
    repo.publish(wide)
    with (
        serving(repo, tmp_path / "store.db") as served,
        browser.new_page(viewport={"width": 360, "height": 700}) as page,
    ):
        job = served.client().start_job("shop", run_id=wide)
        job.after("look", {"id": wide}, wide)
        pause = job.before(wide, {**BIG, wide: wide, "to": "safe\u202egro.elpmaxe"})
        served.decide(pause, "reevaluate", reason=wide)
        faults = sign_in(page, served, "manager", f"/checkpoints/{pause.checkpoint_id}")
        expect(page.locator(".fields").first).to_contain_text(r"safe\u202egro.elpmaxe")

        def check():
            assert page.locator("#planted").count() == 0 and MARKUP[:12] in page.inner_text("main"), page.url
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url

        check()
        page.locator("article header a.id").click()
        page.wait_for_url("**/job?*")
        check()
        paths = ["/", "/rules", "/activity", "/jobs", "/audit", f"/events/{pause.checkpoint_id}"]
        for path in (*paths, "/definition?id=text", "/definition?id=seen", "/rule?id=odd"):
            page.goto(served.url + path)
            check()
        page.get_by_label("Step").fill(MARKUP)
        page.get_by_role("button", name="Try it").click()
        expect(page.get_by_role("alert")).to_contain_text("can't be read as JSON")
        check()
        assert page.get_by_label("Step").input_value() == MARKUP and not faults


def test_nothing_that_was_typed_is_lost_on_a_later_page(browser, served):
    pauses = [served.pause(input={"amount": 1000 + number})[1] for number in range(24)]
    with browser.new_page() as page:
        sign_in(page, served, "lead", "/?number=2")
        first, second, third, fourth = (page.locator(f"#checkpoint-{each.checkpoint_id}") for each in pauses[20:])
        for card in (first, second, third):
            card.get_by_label("Reason").fill("Checked with the customer")
        served.decide(pauses[0])
        served.decide(pauses[22], "deny")
        expect(third).to_contain_text("Denied by manager@corp.example: Looked at it")
        expect(third).to_contain_text("You had typed: Checked with the customer")
        expect(first).not_to_contain_text("No longer waiting")

        second.get_by_role("button", name="Approve").dblclick()
        expect(second).to_contain_text("Approved by lead@corp.example")
        fourth.get_by_label("Reason").fill("  ")
        fourth.get_by_role("button", name="Deny step").click()
        expect(fourth.get_by_role("alert")).to_contain_text("needs a reason")
        assert page.url.endswith("number=2") and page.locator("article [role=alert]").count() == 1

        with served.store.write() as connection:
            connection.execute("DELETE FROM sessions")
        first.get_by_role("button", name="Approve").click()
        expect(first.get_by_role("alert")).to_contain_text("was not recorded")
        page.get_by_role("link", name="Sign in again").click()
        page.get_by_label("Your token").fill(served.token("lead"))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("**/?number=2")
        page.goto(served.url)
        expect(first.get_by_label("Reason")).to_have_value("Checked with the customer")


def test_a_halt_that_is_sent_after_the_session_has_ended_is_kept_whole(browser, served):
    typed = {"tool": "pay*", "mission": "shop", "reason": "It pays twice"}
    with browser.new_page() as page:
        faults = sign_in(page, served, "lead", "/halts")
        page.on("dialog", lambda dialog: dialog.accept())
        form, halt = page.locator("form.filters"), page.get_by_role("button", name="Halt", exact=True)
        form.locator("[name=mission]").select_option("shop")
        for name in ("tool", "reason"):
            form.locator(f"[name={name}]").fill(typed[name])
        with served.store.write() as connection:
            connection.execute("DELETE FROM sessions")
        halt.click()
        page.get_by_label("Your token").fill(served.token("lead"))
        page.get_by_role("button", name="Sign in").click()
        for name, value in typed.items():
            expect(form.locator(f"[name={name}]")).to_have_value(value)
        halt.click()
        expect(page.get_by_role("heading", name="pay* in shop")).to_be_visible()
        page.wait_for_load_state()
        assert form.locator("[name=reason]").input_value() == "" and not faults
        assert page.evaluate("sessionStorage.length") == 0


def test_by_keyboard_alone_and_stopping_a_job_asks_first(browser, served):
    (job, pause), questions = served.pause(), []
    with browser.new_page() as page:
        faults = sign_in(page, served, "lead", "/")
        for _ in range(30):
            if page.evaluate("document.activeElement.name") != "reason":
                page.keyboard.press("Tab")
        page.keyboard.type("It loops")
        for _ in range(4):
            page.keyboard.press("Tab")
        page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
        page.keyboard.press("Enter")
        assert "for good" in questions[0] and job.wait(pause, timeout=0) is pause
        page.once("dialog", lambda dialog: dialog.accept())
        page.keyboard.press("Enter")
        expect(page.locator(":focus")).to_contain_text("its job is stopped for good")
        served.ask("lead", "POST", "/v1/halts", {"mission": "shop", "reason": "It pays twice"})
        expect(page.get_by_text("A halt is in force")).to_be_visible()
        assert job.wait(pause).outcome == "stop" and not faults
