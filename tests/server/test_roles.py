"""Every route against every role."""

from fastapi.routing import APIRoute

from rulesctl.server.api import jobs, operations, people
from rulesctl.server.console import activity, audit, controller, exports, halts, inbox, rules, sign_in
from rulesctl.server.console import jobs as job_pages
from tests.server.support import MEMBERS, SMALL

RUNNERS = {"agent", "any-agent", "both"}  # of the mission `shop`, to which the table's job belongs
ALL_READERS = {"manager", "lead", "other-lead", "reviewer", "auditor"}
READERS = ALL_READERS - {"other-lead"}
DECIDERS = {"manager", "lead"}
STEP = {"tool": "pay", "input": SMALL}
DECISION = {"action": "reevaluate", "reason": "Once more"}  # which leaves the step paused for the next caller
HALT = {"tool": "unused", "mission": "shop", "reason": "It misbehaves"}
TRIAL = {"phase": "before", "step": '{"tool": "pay"}'}

API = [
    ("POST /v1/jobs", {"mission": "shop"}, RUNNERS),
    ("GET /v1/jobs/{run}", None, RUNNERS),
    ("POST /v1/jobs/{run}/resume", {}, RUNNERS),
    ("POST /v1/jobs/{run}/before", STEP, RUNNERS),
    ("POST /v1/jobs/{run}/after", {**STEP, "output": 1}, RUNNERS),
    ("POST /v1/jobs/{run}/message", {"speaker": "user", "text": "Hello"}, RUNNERS),
    ("POST /v1/jobs/{run}/unreadable", {"tool": "pay", "phase": "before"}, RUNNERS),
    ("POST /v1/jobs/{run}/paused-output", STEP, RUNNERS),
    ("POST /v1/jobs/{run}/preview", STEP, RUNNERS),
    ("POST /v1/jobs/{run}/ask-ahead", STEP, RUNNERS),
    ("POST /v1/jobs/{run}/would-touch", {**STEP, "output": 1}, RUNNERS),
    ("POST /v1/jobs/{run}/abandon", {"tool": "pay", "state": "lost"}, RUNNERS),
    ("GET /v1/jobs/{run}/output-paths/{tool}", None, RUNNERS),
    ("POST /v1/jobs/{run}/tools", {"server": "shop", "tools": {}}, RUNNERS),
    ("POST /v1/jobs/{run}/wait", {"checkpoint": "{id}", "timeout": 0}, RUNNERS),
    ("GET /v1/jobs/{run}/checkpoints/{id}", None, RUNNERS),
    ("POST /v1/jobs/{run}/finish", {"leavePaused": True}, RUNNERS),
    ("GET /v1/checkpoints", None, ALL_READERS),
    ("GET /v1/checkpoints/{id}", None, READERS),
    ("POST /v1/checkpoints/{id}/decide", DECISION, DECIDERS),
    ("GET /v1/rules?mission=shop", None, READERS),
    ("GET /v1/events", None, ALL_READERS),
    ("GET /v1/calls", None, ALL_READERS),
    ("GET /v1/explain/{id}", None, READERS),
    ("GET /v1/jobs", None, ALL_READERS),
    ("GET /v1/halts", None, ALL_READERS),
    ("POST /v1/halts", HALT, DECIDERS),
    ("POST /v1/erasures", {"containing": "no such text", "reason": "Asked for"}, {"manager"}),
    ("GET /v1/openapi.json", None, set(MEMBERS)),
]
CONSOLE = [
    ("GET /", None, ALL_READERS),
    ("GET /pulse", None, ALL_READERS),
    ("GET /checkpoints/{id}", None, READERS),
    ("POST /checkpoints/{id}", DECISION, DECIDERS),
    ("GET /rules?mission=shop", None, READERS),
    ("GET /definition?id=watched", None, READERS),
    ("POST /rules?mission=shop", TRIAL, READERS),
    ("GET /rule?id=shop-watch", None, READERS),
    ("POST /rule?id=shop-watch", TRIAL, READERS),
    ("GET /activity?mission=shop", None, READERS),
    ("GET /jobs?mission=shop", None, READERS),
    ("GET /job?run={run}", None, READERS),
    ("GET /audit", None, ALL_READERS),
    ("POST /audit/verify", {}, ALL_READERS),
    ("GET /audit/export", None, ALL_READERS),
    ("GET /events/{id}", None, READERS),
    ("GET /halts", None, ALL_READERS),
    ("POST /halts", HALT, DECIDERS),
    ("GET /controller", None, ALL_READERS | {"settings"}),
    ("POST /controller", {}, {"manager", "settings"}),
]
ONCE_ONLY = ["POST /v1/jobs/{run}/stop", "POST /v1/halts/{id}/lift", "POST /job?run={run}", "POST /halts/{id}"]


def filled(table, job, pause):
    for route, body, allowed in table:
        method, path = route.format(run=job.run_id, id=pause.checkpoint_id, tool="pay").split()
        yield (
            method,
            path,
            body and {key: pause.checkpoint_id if each == "{id}" else each for key, each in body.items()},
            allowed,
        )


def test_the_tables_leave_out_no_route():
    declared = {
        f"{method} {route.path_format}"
        for module in (
            jobs,
            operations,
            people,
            activity,
            audit,
            controller,
            sign_in,
            exports,
            halts,
            inbox,
            job_pages,
            rules,
        )
        for route in module.routes.routes
        if isinstance(route, APIRoute)
        for method in route.methods
    }
    listed = {route.partition("?")[0] for route in [*(row[0] for row in API + CONSOLE), *ONCE_ONLY]}
    assert declared - listed == {"POST /sign-in", "POST /sign-out", *(f"GET {path}" for path in sign_in.PUBLIC_PATHS)}


def test_what_can_be_done_once_is_refused_to_the_others(shared_server):
    for route in ONCE_ONLY:
        job, _ = shared_server.pause()
        halt = shared_server.ask("lead", "POST", "/v1/halts", HALT).json()["id"]
        path, reason = route.split()[1].format(run=job.run_id, id=halt), {"reason": "It is time"}
        for name in [*MEMBERS.keys() - DECIDERS, "lead"]:
            if path.startswith("/v1"):
                done = shared_server.ask(name, "POST", path, reason).status_code == 200
            else:
                answer = shared_server.console(name).submit(path, **reason)
                done = answer.headers.get("location", "").startswith(("/job?", "/halts"))
            assert done == (name == "lead"), (route, name)


def test_the_api(shared_server):
    for method, path, body, allowed in filled(API, *shared_server.pause()):
        statuses = {name: shared_server.ask(name, method, path, body).status_code for name in [*MEMBERS, "stranger"]}
        assert {name for name, status in statuses.items() if status == 200} == allowed, path
        assert set(statuses.values()) <= {200, 403, 404}, path
        assert shared_server.ask(None, method, path, body).status_code == 401


def test_the_console(shared_server):
    consoles = {name: shared_server.console(name) for name in [*MEMBERS, "stranger", None]}
    assert {name for name, each in consoles.items() if name and each.entry.status_code == 303} == ALL_READERS | {
        "settings"
    }
    for method, path, form, allowed in filled(CONSOLE, *shared_server.pause()):
        admitted = set()
        for name, console in consoles.items():
            answer = console.get(path) if method == "GET" else console.submit(path, **form)
            sent_away = answer.headers.get("location", "").startswith("/sign-in" if method == "POST" else "/")
            assert answer.status_code in (200, 303, 403, 404), path
            admitted |= {name} if answer.status_code < 400 and not sent_away else set()
        assert admitted == allowed, path


def test_no_list_shows_another_missions_work(shared_server):
    job, pause = shared_server.pause("shop", {"amount": 987654.25})
    job.before("refund", {"amount": 200})
    unscoped, _ = shared_server.pause(None)
    own, _ = shared_server.pause("bank")
    console = shared_server.console("other-lead")
    exports = [f"/audit/export?format={name}" for name in ("jsonl", "csv", "calls")]
    pages = ["/", "/rules", "/activity", "/jobs", "/audit", "/audit?mission=shop", f"/?done={pause.checkpoint_id}"]
    seen = "".join(console.get(path).text for path in pages + exports)
    for path in ("checkpoints", "jobs", "rules", "events", f"events?run={job.run_id}"):
        seen += shared_server.ask("other-lead", "GET", f"/v1/{path}").text
    assert own.run_id in seen and "bank-only" in seen
    assert not [each for each in (job.run_id, unscoped.run_id, "987654.25", "shop-watch") if each in seen]


def test_a_runner_cannot_take_over_another_missions_run_id(shared_server):
    job, _ = shared_server.pause("shop")
    for body in ({"mission": "bank", "run": job.run_id}, {"mission": "shop"}, {}):
        assert shared_server.ask("other-agent", "POST", "/v1/jobs", body).status_code == 403
    events = shared_server.ask("auditor", "GET", f"/v1/events?run={job.run_id}").json()["events"]
    assert [each["kind"] for each in events] == ["start", "checkpoint"]


def test_only_three_things_are_open_to_strangers(served):
    open_ = {path: served.http.get(path).status_code for path in ("/healthz", "/sign-in", "/static/base.css")}
    assert set(open_.values()) == {200}
    assert [served.http.get(path).status_code for path in ("/openapi.json", "/v1/nothing", "/docs")] == [401, 401, 303]
    assert served.http.get("/static/%2E%2E/templates/base.html").status_code == 404
    assert served.console("manager").get("/v1/checkpoints").status_code == 401
    assert served.ask("manager", "GET", "/audit").status_code == 303
