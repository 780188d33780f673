"""A tool that the model's provider runs is refused, unless it is accepted by name."""

import asyncio
from contextlib import nullcontext

import pytest
from google.adk import Agent as GoogleAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import google_search
from google.genai.types import Content, Part
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from pydantic_ai import Agent
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.native_tools import WebSearchTool

from rulesctl.hosts.google_adk import RulesPlugin
from rulesctl.hosts.langchain import RulesMiddleware
from rulesctl.hosts.pydantic_ai import Rules
from rulesctl.testing import load_unsigned
from tests.support import rule


class Chat(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


class Gemini(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        yield LlmResponse(content=Content(role="model", parts=[Part(text="done")]))


def langchain(job, unchecked):
    middleware = [RulesMiddleware(job, unchecked=unchecked)]
    agent = create_agent(Chat(messages=iter(["done"])), [{"type": "web_search"}], middleware=middleware)
    return agent.invoke({"messages": "go"})["messages"][-1].content


def pydantic(job, unchecked):
    model = FunctionModel(lambda messages, info: ModelResponse([TextPart("done")]))
    agent = Agent(model, capabilities=[NativeTool(WebSearchTool()), Rules(job, unchecked=unchecked)])
    return asyncio.run(agent.run("go")).output


def google(job, unchecked):
    agent = GoogleAgent(name="a", model=Gemini(model="gemini-2.5-flash"), tools=[google_search])
    app = App(name="app", root_agent=agent, plugins=[RulesPlugin(job, unchecked=unchecked)])
    return asyncio.run(InMemoryRunner(app=app).run_debug("go", quiet=True))[-1].content.parts[0].text


@pytest.mark.parametrize("accepted", [False, True])
@pytest.mark.parametrize(
    ("run", "name"), [(langchain, "web_search"), (pydantic, "web_search"), (google, "google_search")]
)
def test_it_must_be_accepted(repo, run, name, accepted):
    repo.write("rules.yaml", rule())
    with nullcontext() if accepted else pytest.raises(Exception, match=f"`{name}` is not run by the framework"):
        assert run(load_unsigned(repo.policies).start_job(), [name] * accepted) == "done"
