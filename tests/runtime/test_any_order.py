"""Calls, errors, cancellations, approvals and restarts in seeded orders, several at once, through the one procedure."""

import asyncio
import json
import random
from collections import Counter

import pytest

import rulesctl
from rulesctl.runtime.approvals import Person, act, waiting
from rulesctl.runtime.audit.chains import verify
from rulesctl.runtime.store import open_store
from tests.runtime.helpers import events, everything_stored
from tests.support import cli, cli_lines, rule, trials

PIN, KEY, CAP = "pin-4711", "sk-" + "secret", 1500
PAID = {"tool": "pay", "same": ["order"], "where": {"field": "output.status", "equals": "paid"}}
RULES = [
    rule("never", check={"field": "input.amount", "greaterThan": 400}, onViolation="reject"),
    rule("large", "approvalRequired"),
    rule("real", "approvalRequired", {"field": "input.trial", "equals": False}),
    rule("odd", "approvalRequired", {"field": "output.odd", "equals": True}),
    rule("once", check={"earlier": PAID}, onViolation="reject"),
    rule("cap", check={"total": {"tool": "pay", "of": "input.amount"}, "greaterThan": CAP}, onViolation="reject"),
    rule("no-pin", remove=["input.pin"]),
    rule("no-trial", check={"field": "input.amount", "equals": 20}, remove=["input.trial"]),
    rule("no-key", mask={"field": "output", "pattern": "sk-[a-z]+", "with": "[key]"}),
]
ENDS = ["paid", "paid", "declined", "declined", "odd", "raises", "carries", "hangs"]


class World:
    def __init__(self, job, seed):
        self.job, self.rng = job, random.Random(seed)
        self.runs, self.approved, self.seen, self.asked, self.tasks = [], Counter(), [], [], []
        self.restart()

    def restart(self):
        """A new job object and connections, with nothing of the old ones in memory."""
        open_store().close()
        self.job = rulesctl.resume_job(self.job.run_id)
        self.guarded = [self.job.guard(self.pay, timeout=timeout) for timeout in (0, 0.05)]

    async def pay(self, order, amount, end, pin="", trial=False):
        self.runs.append({"order": order, "amount": amount, "end": end, "pin": pin, "trial": trial})
        await asyncio.sleep(0.05 if end == "hangs" else 0.001)
        if end in ("raises", "carries"):
            error = TimeoutError(KEY if end == "raises" else "timed out")
            error.response = {"body": KEY}
            raise error
        return {"status": "declined" if end == "declined" else "paid", "odd": end == "odd", "note": KEY}

    async def attempt(self, call):
        try:
            self.seen.append(await self.rng.choice(self.guarded)(*call, pin=PIN, trial=True))
        except (rulesctl.Error, TimeoutError) as error:
            self.seen.append([error, vars(error), getattr(getattr(error, "decision", None), "input", None)])

    def call(self):
        self.asked.append((self.rng.randrange(25), self.rng.choice([10, 20, 150, 150, 500]), self.rng.choice(ENDS)))
        self.repeat(self.asked[-1:])

    def repeat(self, among=None):
        for call in self.rng.sample(among or self.asked[-4:], min(1, len(self.asked))) * self.rng.choice([1, 1, 3]):
            self.tasks.append(asyncio.create_task(self.attempt(call)))

    def cancel(self):
        for task in self.tasks[-2:]:
            task.cancel()

    def decide(self):
        for pause, *_ in waiting(open_store()):
            action = self.rng.choice(["approve", "approve", "deny"])
            act(open_store(), pause.id, action, Person("lead@corp.example", operator=True), "Seen", keep_going=True)
            if action == "approve" and pause.phase == "before":
                [input] = [each["payload"]["input"] for each in events(outcome="pause") if each["id"] == pause.id]
                self.approved[input["order"], input["amount"], input["end"]] += 1

    async def play(self, moves):
        choices = [self.call] * 4 + [self.repeat] * 4 + [self.cancel, self.decide, self.decide, self.restart]
        for _ in range(moves):
            self.rng.choice(choices)()
            await asyncio.sleep(self.rng.choice([0, 0.001, 0.01]))
        ends = await asyncio.gather(*self.tasks, return_exceptions=True)
        assert [each for each in ends if isinstance(each, Exception)] == []


@pytest.mark.parametrize("seed", range(trials(2)))
def test_only_what_passed_runs_and_only_once_and_nothing_filtered_comes_out(start, seed):
    world = World(start(*RULES, policy={"recordPayloads": seed % 2 == 1}), seed)
    asyncio.run(world.play(120))
    runs = world.runs
    assert len(runs) >= 5 and all(run["pin"] == "" and run["amount"] <= 400 for run in runs)
    assert sum(run["amount"] for run in runs) <= CAP

    needing = [run for run in runs if run["amount"] > 100 or not run["trial"]]
    assert Counter((run["order"], run["amount"], run["end"]) for run in needing) <= world.approved

    for order in range(25):  # an order is tried again only after a plain no
        assert all(run["end"] == "declined" for run in [run for run in runs if run["order"] == order][:-1])

    let_through = [each for each in events(kind="checkpoint", outcome="continue") if each["phase"] == "before"]
    withdrawn = [each for each in events(kind="call") if each["state"] == "withdrawn"]
    assert len(let_through) - len(withdrawn) <= len(runs) <= len(let_through)

    for text in (repr(world.seen), everything_stored()):
        assert PIN not in text and KEY not in text
    assert verify(open_store()).damage == []

    exported = cli("audit", "export", status=0).stdout
    for line, again in zip(map(json.loads, exported.splitlines()), cli_lines("eval", "-", input=exported), strict=True):
        for phase in line["trail"].keys() & {"before", "after"}:
            assert again[phase]["outcome"] == line["trail"][phase] or "unjudged" in again[phase], (line, again)
