"""The proxy as a process, between the official client and real servers."""

import asyncio
import base64
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn
from mcp import Client, StdioServerParameters, types

from rulesctl.runtime.calls.runner import Runner
from tests.hosts import mcp_server
from tests.hosts.drivers import relayed
from tests.hosts.world import FILTERED, KEY, SSN, decide, paused, received
from tests.support import ROOT, RULESCTL, cli, cli_lines, doc_blocks, free_port, program

SERVER = [sys.executable, "-m", "tests.hosts.mcp_server"]
# Notes each line that reaches it, and answers a call with the messages in its `replies` argument.
ECHO = """
import json, os, sys
for line in sys.stdin:
    message = json.loads(line)
    print(json.dumps(["line", message]), file=open(os.environ["TOOL_LOG"], "a"), flush=True)
    for reply in message.get("params", {}).get("arguments", {}).get("replies", [{"result": {"content": []}}]):
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""


def proxy(*arguments, cwd=ROOT):
    words = [*RULESCTL, "mcp", *map(str, arguments)]
    return StdioServerParameters(command=words[0], args=words[1:], env=dict(os.environ), cwd=cwd)


@contextmanager
def over_http(headers):
    app, port = mcp_server.full().streamable_http_app(), free_port()

    async def noting(scope, receive, send):
        headers.append(dict(scope.get("headers", ())))
        await app(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(noting, port=port, log_level="critical", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        yield f"http://127.0.0.1:{port}/mcp"
    finally:
        server.should_exit = True
        thread.join()


async def agree(context, params):
    return types.ElicitResult(action="accept", content={"agreed": True})


async def use_everything(parameters, mode):
    async with Client(parameters, mode=mode, elicitation_callback=agree) as client:
        assert "pay" in {tool.name for tool in (await client.list_tools()).tools}
        assert (await client.read_resource("notes://one")).contents[0].text == "a note"
        assert (await client.get_prompt("greet", {"name": "Ada"})).messages[0].content.text == "Hello Ada"
        assert (await client.call_tool("routed", {"region": "eu"})).content[0].text == "eu"
        # The client checks each of these against the tool's schema, in which `ssn` and `dob` were required.
        for name, wrapped in {"typed": FILTERED, "listed": {"result": [FILTERED] * 2}}.items():
            result = await client.call_tool(name)
            assert (result.structured_content, json.loads(result.content[0].text)) == (wrapped, FILTERED)
        assert json.loads((await client.call_tool("as_text")).structured_content["result"]) == FILTERED
        result = await client.call_tool("everywhere")
        assert not any(secret in result.model_dump_json() for secret in (SSN, KEY, "1815"))
        assert json.loads(base64.b64decode(result.content[3].resource.blob)) == FILTERED
        assert (result.content[5].data, result.structured_content) == ("iVBORw0KGgo=", {"found": 1})
        assert (await client.call_tool("confirmed", {"amount": 1})).content[0].text == "True [key]"
        assert (await client.call_tool("pay", {"Amount": 500, "amount": 1})).is_error
        assert "spelt `pay`" in (await client.call_tool("Pay", {"amount": 500})).content[0].text

        begun = asyncio.Event()

        async def progress(*numbers):
            begun.set()

        call = asyncio.create_task(client.call_tool("slow", progress_callback=progress))
        await begun.wait()
        call.cancel()
        while not received():
            await asyncio.sleep(0.02)
        assert received() == [("cancelled", {})]
        return (await client.call_tool("variables")).structured_content["result"]


def within_a_minute(work):
    return asyncio.run(asyncio.wait_for(work, 60))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_server_on_stdio(release, mode):
    variables = within_a_minute(use_everything(proxy(*release.flags, "--", *SERVER), mode))
    assert "TOOL_LOG" in variables and "RULESCTL_STORE" not in variables
    events = cli_lines("audit", "list")
    assert [each["phase"] for each in events if each.get("tool") == "confirmed"] in (
        ["before", "after"],
        ["after", "before"],
    )
    assert {each.get("phase") or each["state"] for each in events if each.get("tool") == "slow"} == {"before", "lost"}
    assert "end" in {each["kind"] for each in events}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_server_on_http(release, mode, monkeypatch):
    monkeypatch.setenv("TOOLS_TOKEN", "abc")
    with over_http(headers := []) as url:
        parameters = proxy(*release.flags, "--url", url, "--header", "Authorization: Bearer ${TOOLS_TOKEN}")
        within_a_minute(use_everything(parameters, mode))
    assert {each[b"authorization"] for each in headers if each} == {b"Bearer abc"}


def exchange(flags, *lines, server=(sys.executable, "-c", ECHO)):
    sent = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
    done = subprocess.run(
        [*RULESCTL, "mcp", *flags, "--", *server], input=sent, capture_output=True, text=True, timeout=60
    )
    assert "Traceback" not in done.stderr
    return {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}, done


def call(id, arguments, method="tools/call", **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": {"name": "pay", "arguments": arguments, **params}}


def test_only_what_was_understood_and_checked_is_forwarded(release):
    huge, secret = {"amount": 20_000}, {"content": [{"type": "text", "text": KEY}]}
    replies, done = exchange(
        release.flags,
        "not JSON",
        [call(1, huge)],
        call(2, huge, "Tools/Call"),
        call(3, {"amount": 1}, Arguments=huge),
        call(4, json.dumps(huge)),
        {key: value for key, value in call(0, huge).items() if key != "id"},
        json.dumps(call(5, {"amount": 5}, task={}) | {"Params": {}}).replace('{"amount"', '{"amount": 20000, "amount"'),
        call(6, {"replies": [{"result": {"content": [{"type": "novel", "words": KEY}]}}]}),
        call(7, {"replies": [{"result": {"resultType": "task", "content": []}}]}),
        call(8, {"replies": [{"error": {"code": 1, "message": KEY, "data": {"ssn": SSN}}}]}),
        call(9, {"replies": [{"id": 9, "result": secret}, {"result": secret | {"Content": KEY}}, {"result": secret}]}),
        call(10, {"amount": 1, "AMOUNT": 20_000}),
        {"jsonrpc": "2.0", "id": 11, "method": "tasks/result"},
    )
    forwarded = [message for _, message in received()]
    assert [each["params"] for each in forwarded if "replies" not in each["params"]["arguments"]] == [
        call(5, {"amount": 5})["params"]
    ]
    assert all(each.keys() == {"jsonrpc", "id", "method", "params"} for each in forwarded)
    codes = {id: reply["error"]["code"] for id, reply in replies.items() if "error" in reply}
    assert codes == {None: -32600, 2: -32601, 3: -32602, 4: -32602, 8: 1, 11: -32601}
    assert all(replies[id]["result"]["isError"] for id in (6, 7, 10))
    assert replies[8]["error"] == {"code": 1, "message": "[key]", "data": {}}
    assert replies[9]["result"] == {"content": [{"type": "text", "text": "[key]"}]}
    assert KEY not in done.stdout + done.stderr
    assert done.returncode == 0


def test_a_restart_takes_up_the_run(server):
    flags = ["--server", server.url, "--run-id", "shift-1", "--mission", "shop"]
    replies, _ = exchange(flags, call(1, {"amount": 200}))
    [pause] = paused()
    assert pause.id in replies[1]["result"]["content"][0]["text"]
    decide(pause)
    exchange(flags, call(1, {"amount": 200}), call(2, {"amount": 200}))
    assert (len(received()), len(paused())) == (1, 1)
    assert cli_lines("audit", "list", "--kind", "end") == []


def test_wait_holds_a_call_until_it_is_decided(open_job):
    async def run():
        async with Client(relayed(Runner(open_job(), wait=30), mcp_server.basic())) as client:
            waiting = asyncio.create_task(client.call_tool("pay", {"amount": 200}))
            while not paused():
                await asyncio.sleep(0.01)
            decide(*paused())
            return await waiting

    assert within_a_minute(run()).content[0].text == "paid 200"


def test_a_wrapped_result_is_stored_and_rebuilt_without_what_was_filtered(open_job):
    async def run():
        async with Client(relayed(Runner(open_job()), mcp_server.full())) as client:
            return await client.call_tool("flagged")

    assert within_a_minute(run()).is_error
    assert SSN not in str(cli_lines("audit", "list"))
    decide(*paused())
    assert within_a_minute(run()).structured_content == {"result": [FILTERED | {"name": "SENSITIVE"}]}
    assert received() == [("flagged", {})]


def test_the_proxy_ends_with_its_server(release):
    command = [*RULESCTL, "mcp", *release.flags, "--", sys.executable, "-c", "input()"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, text=True) as process:
        print(json.dumps(call(1, {"amount": 1})), file=process.stdin, flush=True)
        assert process.wait(30) == 2
        assert json.loads(process.stdout.read())["error"]["message"] == "The MCP server has exited."
        assert "has exited" in process.stderr.read()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Name the MCP server once"),
        (["--url", "ftp://tools.corp.example"], "starts with https://"),
        (["--url", "https://tools.corp.example", "--header", "A: ${NOT_SET}"], "NOT_SET, which is not set"),
        (["--control", "reject", "--", "server"], "NAME=CHOICE"),
        (["--control", "mustPassViolation=pause", "--", "server"], "does not permit"),
        (["--server", "https://rules.corp.example", "--", "server"], "Leave out --bundle"),
    ],
)
def test_bad_flags(release, words, message):
    assert message in cli("mcp", *release.flags, *words, status=2).output


def test_a_server_that_does_not_exist(release):
    _, done = exchange(release.flags, server=["no-such-server"])
    assert done.returncode == 2 and "could not be started" in done.stderr


def test_the_docs_example_guards_mcp_server_git(repo, monkeypatch):
    program("mcp-server-git")
    repo.write("rules.yaml", doc_blocks("docs/hosts/mcp.md", "yaml")[0])
    repo.publish(f"Use the key {KEY}")
    (repo.root / "published").symlink_to(repo.dest)
    [server] = json.loads(doc_blocks("docs/hosts/mcp.md", "json")[0])["mcpServers"].values()
    assert (server["command"], server["args"][0]) == ("rulesctl", "mcp")
    at = {"repo_path": str(repo.root)}

    async def run():
        async with Client(proxy(*server["args"][1:], cwd=repo.root)) as client:
            await client.list_tools()
            log = (await client.call_tool("git_log", at)).model_dump_json()
            assert "Use the key [key]" in log and KEY not in log
            refused = await client.call_tool("git_reset", at)
            assert refused.is_error and "Leave the index" in refused.content[0].text
            branch = at | {"branch_name": "release/1"}
            assert (await client.call_tool("git_create_branch", branch)).is_error
            assert "release/1" not in repo.git("branch")
            cli("approvals", "approve", paused()[0].id, "--reason", "Planned", status=0)
            assert not (await client.call_tool("git_create_branch", branch)).is_error
            assert "release/1" in repo.git("branch")

    within_a_minute(run())
