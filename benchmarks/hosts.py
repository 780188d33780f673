"""What each host adds to a tool call, on 100 rules and a filter, and the hook's whole call beside a bare Python.

python benchmarks/hosts.py [--rounds N] [--seed N] [--only HOST ...] [--against CHECKOUT]

With --against, each host is also timed with that version of rulesctl, straight afterwards.
"""

import argparse
import asyncio
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from functools import cache, partial
from pathlib import Path
from statistics import median

import workloads
from measure import RULESCTL, commit_and_publish, isolate, run

logging.getLogger("google_adk").setLevel(logging.ERROR)  # it warns that the scripted model counts no tokens
SIZES = ("small", "1 MB text", "1 MB JSON", "1 MB JSON, filtered")
FILTER = {"kind": "Rule", "id": "no-ssn", "name": "No social security numbers", "remove": ["output.rows.ssn"]}


@cache
def result_of(size):
    if size == "1 MB text":
        return "The quick brown fox jumps over the lazy dog.\n" * 23_300
    key = "ssn" if "filtered" in size else "ref"
    count = 2 if size == "small" else 13_000
    return {"rows": [{"id": at, "name": f"Person {at}", "city": "Lisbon", key: "078-05-1120"} for at in range(count)]}


def tool(size: str):
    """Gives a result of that size."""
    return result_of(size)


def serve(name):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("bench", log_level="ERROR")
    server.add_tool(tool, name)
    server.run()


async def mcp(name, job, flags, stack):
    from mcp import Client, StdioServerParameters

    command = [sys.executable, __file__, "--serve", name]
    command = [RULESCTL, "mcp", *flags, "--", *command] if job else command
    server = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
    client = await stack.enter_async_context(Client(server))
    return lambda size: client.call_tool(name, {"size": size})


async def langchain(name, job, flags, stack):
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import StructuredTool

    from rulesctl.hosts.langchain import RulesMiddleware

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    model = Scripted(messages=iter(()))
    tools = [StructuredTool.from_function(tool, name=name)]
    agent = create_agent(model, tools, middleware=[RulesMiddleware(job)] if job else [])

    def call(size):
        model.messages = iter([AIMessage("", tool_calls=[{"id": "1", "name": name, "args": {"size": size}}]), "done"])
        return agent.ainvoke({"messages": ["go"]})

    return call


async def openai(name, job, flags, stack):
    from agents import Agent, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    from rulesctl.hosts.openai_agents import guard

    agent = Agent("bench", tools=[function_tool(tool, name_override=name)])
    agent = guard(agent, job) if job else agent

    def call(size):
        agent.model = ScriptedModel([[function_call(name, {"size": size}, call_id="1")], [assistant_message("done")]])
        return Runner.run(agent, "go")

    return call


async def pydantic(name, job, flags, stack):
    from pydantic_ai import Agent, Tool
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from rulesctl.hosts.pydantic_ai import Rules

    def respond(messages, info):
        size = messages[0].parts[0].content
        return ModelResponse([ToolCallPart(name, {"size": size}) if len(messages) == 1 else TextPart("done")])

    return Agent(FunctionModel(respond), tools=[Tool(tool, name=name)], capabilities=[Rules(job)] if job else []).run


async def adk(name, job, flags, stack):
    from google.adk import Agent
    from google.adk.apps import App
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import FunctionTool
    from google.genai.types import Content, Part

    from rulesctl.hosts.google_adk import RulesPlugin

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            first, *later = llm_request.contents
            call = Part.from_function_call(name=name, args={"size": first.parts[0].text})
            yield LlmResponse(content=Content(role="model", parts=[Part(text="done") if later else call]))

    named = FunctionTool(tool)
    named.name = name
    agent = Agent(name="bench", model=Scripted(model="scripted"), tools=[named])
    app = App(name="bench", root_agent=agent, plugins=[RulesPlugin(job)] if job else [])
    return lambda size: InMemoryRunner(app=app).run_debug(size, quiet=True)


HOSTS = {each.__name__: each for each in (mcp, langchain, openai, pydantic, adk)}


async def milliseconds(works, rounds):
    """The median of each, run in turn after one round to warm up."""
    times = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            began = time.perf_counter()
            await work()
            taken.append((time.perf_counter() - began) * 1000)
    return [median(taken[1:]) for taken in times]


def events_of_each_size(call):
    about = {"tool_name": f"mcp__bench__{call['tool']}", "tool_input": call["input"]}
    events = {"before": about | {"hook_event_name": "PreToolUse"}}
    for size in SIZES:
        text = result_of(size) if size == "1 MB text" else json.dumps(result_of(size))
        blocks = [{"type": "text", "text": text}]
        events[f"after, {size}"] = about | {"hook_event_name": "PostToolUse", "tool_response": blocks}
    return events


async def time_hook_with_packs(repo, rounds):
    """A shell command and 5 kB of source as its output, under the packs for coding agents. The command is never run."""
    repo.mkdir()
    run("git", "init", "-q", "-b", "main", cwd=repo)
    run(RULESCTL, "init", "--pack", "coding-agent", "--pack", "secrets", cwd=repo)
    commit_and_publish(repo)
    about = {"cwd": str(repo), "tool_name": "Bash", "tool_input": {"command": "git diff HEAD~1 -- src | head -n 120"}}
    output = {"stdout": Path(__file__).read_text()[:5000], "stderr": ""}
    events = {
        "packs, before": about | {"hook_event_name": "PreToolUse"},
        "packs, after": about | {"hook_event_name": "PostToolUse", "tool_response": output},
    }
    return await time_hook("packs", events, ["--bundle", f"{repo}-published", "--trust", repo / "trust.json"], rounds)


async def time_hook(session, events, flags, rounds):
    async def process(*command, input=None):
        run(*command, input=input)

    sent = [json.dumps({"session_id": session} | event).encode() for event in events.values()]
    command = [RULESCTL, "hook", "claude-code", *flags]
    works = [partial(process, *command, input=each) for each in sent]
    bare, *times = await milliseconds([partial(process, sys.executable, "-c", "pass"), *works], rounds)
    return {label: (bare, taken) for label, taken in zip(events, times, strict=True)}


async def time_host(host, call, bundle, flags, rounds):
    async with AsyncExitStack() as stack:
        pair = [await HOSTS[host](call["tool"], job, flags, stack) for job in (None, bundle.start_job())]
        return {size: await milliseconds([partial(each, size) for each in pair], rounds) for size in SIZES}


def other_version(host, options):
    """The host's times with the other checkout, or none if it lacks that host."""
    command = [
        sys.executable,
        __file__,
        "--json",
        f"--only={host}",
        f"--rounds={options.rounds}",
        f"--seed={options.seed}",
    ]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(options.against)}, capture_output=True)
    return {} if done.returncode else json.loads(done.stdout)


def show(host, times, others):
    for label, (bare, guarded) in times.items():
        line = f"{host:10} {label:28} {bare:8.1f} {guarded:8.1f} {guarded - bare:8.1f}"
        if label in others:
            added = others[label][1] - others[label][0]
            line += f" {added:8.1f} {added / (guarded - bare):6.1f}x"
        print(line + f"  ({guarded / bare:.1f} times a bare Python)" * (host == "hook"))


async def main(scratch, options):
    isolate(scratch)
    os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    # An installed package has its bytecode, whatever this shell's settings.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(Path(scratch, "bytecode"))
    import rulesctl

    repo, calls = Path(scratch, "repo"), workloads.made_up_calls(options.seed)
    workloads.write_rules(workloads.on_fields(calls, 100, options.seed), repo / "policies")
    (repo / "policies/filter.json").write_text(json.dumps(FILTER))
    commit_and_publish(repo)
    source, trust = f"{repo}-published", str(repo / "trust.json")
    flags, bundle = ["--bundle", source, "--trust", trust], rulesctl.load(source, trust)
    if not options.json:
        print(
            f"{'host':10} {'result':28} {'bare ms':>8} {'guarded':>8} {'added':>8}", "   other" * bool(options.against)
        )
    for host in options.only:
        if host == "hook":
            times = await time_hook("sizes", events_of_each_size(calls[0]), flags, options.rounds)
            times |= await time_hook_with_packs(Path(scratch, "packs"), options.rounds)
        else:
            times = await time_host(host, calls[0], bundle, flags, options.rounds)
        if options.json:
            print(json.dumps(times))
        else:
            show(host, times, other_version(host, options) if options.against else {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=["hook", *HOSTS], default=["hook", *HOSTS])
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version's folder")
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.serve)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(main(scratch, options))
