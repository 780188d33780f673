"""The API as a host in another language sees it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx2
import pytest

import rulesctl
from rulesctl import limits
from tests.server.support import BIG, SMALL


def post(served, path, content, name="any-agent"):
    return served.http.post(path, content=content, headers={"Authorization": f"Bearer {served.token(name)}"})


def strictly(response):
    return json.loads(response.content.decode(), parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_wait_answers_when_a_person_acts_and_never_with_a_filtered_value(shared_server):
    served = shared_server
    path = f"/v1/jobs/{served.ask('agent', 'POST', '/v1/jobs', {'mission': 'shop'}).json()['run']}"
    paused = served.ask("agent", "POST", f"{path}/before", {"tool": "pay", "input": {**BIG, "pin": "PIN-1234"}})
    wait = {"checkpoint": paused.json()["checkpoint"]}
    early = served.ask("agent", "POST", f"{path}/wait", {**wait, "timeout": 0.01})
    shown = served.ask("lead", "GET", f"/v1/checkpoints/{wait['checkpoint']}")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(served.ask, "agent", "POST", f"{path}/wait", wait)
        served.ask(
            "lead", "POST", f"/v1/checkpoints/{wait['checkpoint']}/decide", {"action": "approve", "reason": "Yes"}
        )
        claimed = waiting.result()
    again = served.ask("agent", "POST", f"{path}/wait", wait)
    answers = [each.json() for each in (paused, early, claimed, again)]
    assert [each["outcome"] for each in answers] == ["pause", "pause", "continue", "reject"]
    assert all(each["input"] == BIG for each in answers) and shown.json()["payload"] == {"input": BIG}
    assert "PIN-1234" not in "".join(each.text for each in (paused, early, shown, claimed, again))


def test_an_approval_is_not_spent_on_a_caller_who_has_left(served):
    job, pause = served.pause()
    with pytest.raises(httpx2.ReadTimeout):
        served.ask("agent", "POST", f"/v1/jobs/{job.run_id}/wait", {"checkpoint": pause.checkpoint_id}, timeout=0.1)
    served.decide(pause)
    other, waits = served.pause()  # outlasts the first wait's next look
    served.ask("agent", "POST", f"/v1/jobs/{other.run_id}/wait", {"checkpoint": waits.checkpoint_id, "timeout": 0.4})
    assert job.wait(pause).outcome == "continue"


def test_a_second_decision_is_told_of_the_first(shared_server):
    _, pause = shared_server.pause()
    assert shared_server.decide(pause, reason=" ").status_code == 400
    assert shared_server.decide(pause, name="lead").json()["outcome"] == "continue"
    late = shared_server.decide(pause, "deny")
    assert late.status_code == 409 and "lead@corp.example" in late.text


def test_a_step_does_not_set_a_waiting_job_going(shared_server):
    body = {"controls": {"unsupportedController": "wait"}, "phases": ["before"]}
    path = f"/v1/jobs/{shared_server.ask('any-agent', 'POST', '/v1/jobs', body).json()['run']}"
    step = shared_server.ask("any-agent", "POST", f"{path}/before", {"tool": "pay", "input": SMALL})
    assert (step.json()["outcome"], shared_server.ask("any-agent", "GET", path).json()["state"]) == (
        "reject",
        "waiting",
    )


ODD_VALUES = {
    "nan": ("NaN", 200),
    "infinite": ("[1e999, -1e999]", 200),
    "surrogate": (r'{"\ud800": "\udfff\u0000 Infinity"}', 200),
    "long integer": ("9" * 4000, 200),
    "longer integer": ("9" * 5000, 422),
    "deep": ("[" * 200 + "]" * 200, 200),
    "deeper": ("[" * 300 + "]" * 300, 422),
    "deepest": ("[" * 100_000 + "]" * 100_000, 422),
    "repeated key": ('{"a": 1, "a": 2}', 422),
    "cut short": ('{"a": ', 422),
}


def test_odd_values_get_clean_answers_wherever_they_stand(shared_server):
    served, console = shared_server, shared_server.console("manager")
    for name, (text, status) in ODD_VALUES.items():
        path = f"/v1/jobs/{served.client().start_job('shop').run_id}"
        answer = post(served, f"{path}/before", f'{{"tool": "pay", "input": {{"amount": 200, "odd": {text}}}}}')
        assert answer.status_code == status, name
        if status == 200:
            assert name == "nan" or strictly(answer)["input"]["odd"] == json.loads(text)
            id = answer.json()["checkpoint"]
            for each in (f"checkpoints/{id}", f"explain/{id}", "events?order=newest"):
                assert strictly(served.ask("lead", "GET", f"/v1/{each}")), name
            for each in (f"/checkpoints/{id}", f"/events/{id}"):
                assert console.get(each).status_code == 200, name
        others = [
            post(served, f"{path}/after", f'{{"tool": "a", "input": 1, "output": {text}, "context": {{"a": {text}}}}}'),
            post(served, f"{path}/before", f'{{"tool": {text}, "input": 1}}'),
            post(served, f"{path}/wait", f'{{"checkpoint": "1", "timeout": {text}}}'),
            post(served, "/v1/jobs", f'{{"context": {text}}}'),
            post(served, "/v1/jobs", f'{{"controls": {text}}}'),
            post(served, "/v1/jobs", text),
            console.submit("/rules", phase="before", step=f'{{"tool": "pay", "input": {{"pin": 1, "a": {text}}}}}'),
            console.submit("/rule?id=no-pin", phase="before", step=f'{{"input": {{"pin": 1, "a": {text}}}}}'),
        ]
        assert {each.status_code for each in others} <= {200, 422}, name
    assert post(served, "/v1/jobs", b"\xff\xfe{}").status_code == 422
    assert {console.get(path).status_code for path in ("/", "/audit/export", "/audit/export?format=calls")} == {200}


def test_odd_names_in_paths_and_queries(shared_server):
    console = shared_server.console("manager")
    for odd in ("%00", "%ED%A0%80", "%C2%B2", "9" * 30, "0001-01-01T00:00%2B10:00", "x" * 3000):
        asked = [shared_server.ask("agent", "GET", f"/v1/jobs/{odd}")]
        paths = [f"checkpoints/{odd}", f"explain/{odd}", f"rules?mission={odd}"]
        paths += [f"events?{key}={odd}" for key in ("run", "rule", "since", "past")]
        asked += [shared_server.ask("auditor", "GET", f"/v1/{path}") for path in paths]
        pages = ["events/", "checkpoints/", "job?run=", "rule?id=", "?done=", "?number=", "jobs?before=", "static/"]
        asked += [console.get(f"/{path}{odd}") for path in [*pages, "audit?since=", "audit?mission=", "rules?search="]]
        assert not [each.url for each in asked if each.status_code >= 500]


def test_a_misspelt_key_is_refused_and_its_value_is_not_repeated(served):
    job = served.client().start_job("shop")
    body = {"tool": "pay", "input": {}, "contxt": {"pin": "PIN-1234"}}
    answer = served.ask("agent", "POST", f"/v1/jobs/{job.run_id}/before", body)
    assert answer.status_code == 422 and "contxt" in answer.text and "PIN-1234" not in answer.text


def test_a_large_body_is_refused_before_it_is_sent_or_as_it_runs_over(served):
    address = urlsplit(served.url)
    with socket.create_connection((address.hostname, address.port), timeout=10) as line:
        head = f"POST /v1/jobs HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {served.token('agent')}\r\n"
        line.sendall(f"{head}Content-Length: {limits.REQUEST_BYTES + 1}\r\n\r\n".encode())
        assert line.recv(12) == b"HTTP/1.1 413"
    assert post(served, "/v1/jobs", iter([b" " * limits.MIB] * 9)).status_code == 413
    assert post(served, "/v1/jobs", b"{}".ljust(limits.REQUEST_BYTES)).status_code == 200
    assert served.http.post("/sign-in", data={"token": "x" * 20_000}).status_code == 413


def test_rules_and_pages_of_events(shared_server):
    listed = shared_server.ask("lead", "GET", "/v1/rules?mission=shop").json()["rules"]
    assert [each["id"] for each in listed if not each["inherited"]] == ["shop-watch"] and listed[0]["revision"] == 1
    job, positions, query = shared_server.client().start_job("shop"), [], ""
    for _ in range(4):
        job.before("pay", SMALL)
    for _ in range(3):
        page = shared_server.ask("lead", "GET", f"/v1/events?run={job.run_id}&limit=2{query}").json()
        positions, query = positions + [each["position"] for each in page["events"]], f"&past={page['next']}"
    assert (positions, page["next"]) == ([1, 2, 3, 4, 5], None)


def test_without_its_store_the_server_lets_no_step_run(served, tmp_path):
    job = served.client().start_job("shop")
    (tmp_path / "store.db").unlink()
    with pytest.raises(rulesctl.StoreError):
        job.before("pay", SMALL)
    health = served.http.get("/healthz")
    assert health.status_code == 503 and str(tmp_path) not in health.text
