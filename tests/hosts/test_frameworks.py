"""What holds in every framework, and the examples in their pages."""

import base64
import json
import subprocess
from contextlib import suppress
from dataclasses import dataclass

import pytest
from agents import function_tool
from pydantic import BaseModel, Field

from tests.hosts import drivers, world
from tests.hosts.world import KEY, SSN, decide, paused, received
from tests.support import doc_blocks

PAY = ("pay", {"amount": 200})


@dataclass
class Employee:
    name: str
    ssn: str


class Payment(BaseModel):
    amount: int
    pin: str = ""


def employee() -> Employee:
    """Gives an object."""
    return Employee("Ada", SSN)


def pay(amount: int = 500) -> str:
    """Pays a large amount unless told otherwise."""
    return f"paid {amount}"


def broken() -> str:
    """Raises what no framework handles."""
    raise OSError(f"no route with {KEY}")


every_framework = pytest.mark.parametrize("kind", [drivers.LangChain, drivers.OpenAI, drivers.Pydantic, drivers.Google])


@every_framework
def test_rules_see_an_object_s_fields_and_an_argument_s_default(make, kind):
    host = make(kind, employee, pay).run([("employee", {})], [("pay", {})])
    assert "Ada" in host.seen[0] and SSN not in host.seen[0]
    assert host.suspended


class Aliased(BaseModel):
    number: str = Field(alias="ssn")
    first: str = Field(alias="name")


class Order(BaseModel):
    total: int = Field(validation_alias="amount")
    code: str = Field("", alias="pin")


@every_framework
def test_rules_go_by_the_names_that_the_model_is_shown(make, kind):
    def lookup() -> Aliased:
        """Gives an object whose fields have other names in Python."""
        return Aliased(ssn=SSN, name="Ada")

    [seen] = make(kind, lookup).run([("lookup", {})]).seen
    assert "Ada" in seen and SSN not in seen


@every_framework
def test_rules_reach_a_result_s_python_names_and_hidden_fields(make, kind):
    class Person(BaseModel):
        name: str = "Ada"
        ssn: str = Field(SSN, alias="taxId")
        grade: str = Field(exclude=True)

    def lookup(grade: str) -> Person:
        """Gives an object with an alias and a hidden field."""
        return Person(grade=grade.upper())

    seen = make(kind, lookup).run([("lookup", {"grade": "open"})], [("lookup", {"grade": "classified"})]).seen
    assert "Ada" in seen[0] and SSN not in seen[0] and "OPEN" not in seen[0]
    assert "Not for agents" in seen[1]


def test_pydantic_ai_shows_arguments_under_their_aliases(make):
    def order(order: Order) -> str:
        """Its only parameter's fields stand at the top of its schema."""
        return f"{order.total} {order.code!r}"

    host = make(drivers.Pydantic, order).run([("order", {"amount": -1})], [("order", {"amount": 1, "pin": "1"})])
    assert "Negative" in host.seen[0] and host.seen[1] == "1 ''"


@pytest.mark.parametrize("kind", [drivers.LangChain, drivers.Pydantic, drivers.Google])
def test_an_unhandled_error_is_masked_too(make, kind):
    with pytest.raises(OSError, match=r"no route with \[key\]") as raised:
        make(kind, broken).run([("broken", {})])
    assert KEY not in repr(raised.value.__context__) + repr(raised.value.__cause__)


@pytest.mark.parametrize("kind", [drivers.LangChain, drivers.LangChainAsync, drivers.OpenAI, drivers.Pydantic])
@pytest.mark.parametrize("place", ["cause", "attribute"])
def test_what_an_error_carries_is_checked_wherever_it_goes(make, kind, place):
    def run() -> str:
        """Raises what no framework handles."""
        if place == "cause":
            raise OSError("no route") from ValueError(KEY)
        raise subprocess.CalledProcessError(1, "login", output=KEY)

    tool = run
    if kind is drivers.OpenAI:
        tool = function_tool(run, failure_error_function=None)
    host = make(kind, tool)
    with suppress(Exception):
        host.run([("run", {})])
    chain = [host.ended]
    for error in chain:
        chain += [each for each in (error.__cause__, error.__context__) if each and each not in chain]
    assert KEY not in str([(each, vars(each)) for each in chain])


@pytest.mark.parametrize(
    ("kind", "page"),
    [
        (drivers.LangChain, "langchain"),
        (drivers.OpenAI, "openai-agents"),
        (drivers.Pydantic, "pydantic-ai"),
        (drivers.Google, "google-adk"),
    ],
)
def test_the_docs_example(make, kind, page, release, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "published").symlink_to(release.dest)
    (tmp_path / "trust.json").symlink_to(release.trust)
    host = make(kind)
    host.turns = [[PAY]]
    start, resume = doc_blocks(f"docs/hosts/{page}.md", "python")[:2]
    names = {"model": host.model(), "pay": world.tools(ValueError)[0]}
    exec(start, names)
    assert received() == []
    decide(*paused())
    exec(resume, names)
    assert (received(), host.seen) == ([PAY], ["paid 200"])


@every_framework
def test_a_file_in_base64_inside_json_text_is_masked(make, kind):
    def encoded(text):
        return base64.b64encode(text.encode()).decode()

    def read() -> str:
        """Gives an MCP server's structured content as text, as the frameworks do."""
        return json.dumps({"content": [{"type": "resource", "resource": {"uri": "a://b", "blob": encoded(KEY)}}]})

    [seen] = make(kind, read).run([("read", {})]).seen
    assert json.loads(seen)["content"][0]["resource"]["blob"] == encoded("[key]")
