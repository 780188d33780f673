"""A shop's policy, stated with Values, Memories and expressions, gives one answer in `eval`, a job and a client."""

import json

import pytest

from rulesctl.testing import load_unsigned
from tests.server.support import serving, write_access
from tests.support import cli, cli_lines

POLICY = """
- {kind: Value, id: cancel_reasons, value: [no longer needed, ordered by mistake]}
- {kind: Value, id: return_days, value: {regular: 30, gold: 60}}
- kind: Memory
  id: user_id
  tools: ["find_user_id_by_*"]
  onlyIf: {expr: "!output.startsWith('Error')"}
  keep: first
- kind: Memory
  id: user
  tools: [get_user_details]
  onlyIf: {expr: has(output.payment_methods)}
- kind: Memory
  id: orders
  tools: [get_order_details, "*_order_items", cancel_pending_order]
  onlyIf: {expr: has(output.status)}
  key: input.order_id
- kind: Memory
  id: variants
  tools: [get_product_details]
  each: output.variants
  value: "{'product': output.product_id, 'price': output.variants[item].price, 'left': output.variants[item].available}"
- kind: Memory
  id: changed
  tools: ["*_order_items"]
  onlyIf: {expr: has(output.status)}
  key: input.order_id
  value: tool
- &rule
  kind: Rule
  id: one-user
  name: One user per conversation
  tools: [get_user_details]
  severity: mustPass
  onViolation: reject
  check: {type: match, field: input.user_id, doesNotEqual: {expr: memory.user_id}, ifAbsent: fire}
- <<: *rule
  id: own-order
  name: Only the user's own orders change
  tools: ["*_order_items", cancel_pending_order]
  check: {type: match, expr: "memory.orders[input.order_id].user_id != memory.user_id"}
- <<: *rule
  id: cancel
  name: Pending orders are cancelled, for a listed reason
  tools: [cancel_pending_order]
  check:
    type: match
    any:
      - expr: memory.orders[input.order_id].status != 'pending'
      - {field: input.reason, doesNotEqual: {expr: values.cancel_reasons}}
- <<: *rule
  id: once
  name: An order's items change only once
  tools: ["*_order_items"]
  check: {type: match, expr: input.order_id in memory.changed}
- <<: *rule
  id: in-order
  name: Each item is in the order, as often as it is named
  tools: ["*_order_items"]
  let: {held: "memory.orders[input.order_id].items.map(i, i.item_id)"}
  check:
    type: match
    expr: input.item_ids.exists(id, size(input.item_ids.filter(i, i == id)) > size(held.filter(i, i == id)))
- <<: *rule
  id: same-product
  name: An item is exchanged for one of the same product that is in stock
  tools: [exchange_order_items]
  let:
    order: memory.orders[input.order_id]
    new: input.new_item_ids.map(id, memory.variants[id])
  check:
    type: match
    expr: >-
      size(new) != size(input.item_ids) || !lists.range(size(new)).all(n, new[n].left &&
      order.items.exists(i, i.item_id == input.item_ids[n] && i.product_id == new[n].product))
- <<: *rule
  id: gift-card
  name: A gift card covers the difference
  tools: [exchange_order_items]
  let:
    method: memory.user.payment_methods[input.payment_method_id]
    items: memory.orders[input.order_id].items
    old: input.item_ids.map(id, items.filter(i, i.item_id == id)[0].price).sum()
    new: input.new_item_ids.map(id, memory.variants[id].price).sum()
  check: {type: match, expr: "method.source == 'gift_card' && method.balance < new - old"}
- <<: *rule
  id: in-time
  name: Returns are made in time
  tools: [return_order_items]
  let: {delivered: "timestamp(memory.orders[input.order_id].delivered)"}
  check: {type: match, expr: "(now - delivered).getHours() > 24 * values.return_days[memory.user.tier]"}
"""
CARDS = {"gift": {"source": "gift_card", "balance": 0.2}, "visa": {"source": "credit_card", "number": "4111"}}
PRICES = {"101": 10.1, "102": 10.3, "103": 10.31, "104": 1}
VARIANTS = {id: {"price": price, "available": id != "104"} for id, price in PRICES.items()}


def order(status="delivered", user="ann", delivered="2020-01-01"):
    items = [{"item_id": "101", "product_id": "9", "price": 10.1}, {"item_id": "201", "product_id": "8", "price": 50}]
    return json.dumps({"user_id": user, "status": status, "items": items, "delivered": delivered})


def exchange(old, new, card="visa", output="Error: not now"):
    input = {"order_id": "#1", "item_ids": old, "new_item_ids": new, "payment_method_id": card}
    return "exchange_order_items", input, output


def cancel(id, reason="no longer needed", output="Error: not now"):
    return "cancel_pending_order", {"order_id": id, "reason": reason}, output


# Each call, its output, and the rules that it breaks.
CALLS = [
    ("get_user_details", {"user_id": "ann"}, "Error: not now", "one-user"),
    ("find_user_id_by_email", {"email": "an@corp.example"}, "Error: user not found", ""),
    ("find_user_id_by_name_zip", {"name": "Ann", "zip": "1"}, "ann", ""),
    ("find_user_id_by_email", {"email": "bob@corp.example"}, "bob", ""),
    ("get_user_details", {"user_id": "bob"}, "Error: not now", "one-user"),
    ("get_user_details", {"user_id": "ann"}, json.dumps({"tier": "gold", "payment_methods": CARDS}), ""),
    (*cancel("#2"), "cancel own-order"),
    ("get_order_details", {"order_id": "#1"}, order(), ""),
    ("get_order_details", {"order_id": "#2"}, order("pending"), ""),
    ("get_order_details", {"order_id": "#3"}, order("pending", "bob"), ""),
    ("get_order_details", {"order_id": "#4"}, order(delivered="2999-01-01"), ""),
    ("get_product_details", {"product_id": "0"}, "Error: product not found", ""),
    ("get_product_details", {"product_id": "9"}, json.dumps({"product_id": "9", "variants": VARIANTS}), ""),
    (*cancel("#3"), "own-order"),
    (*cancel("#2", "too dear"), "cancel"),
    (*cancel("#2", output=order("cancelled")), ""),
    (*cancel("#2"), "cancel"),
    (*exchange(["101", "101"], ["102", "103"]), "in-order"),
    (*exchange(["301"], ["102"]), "in-order same-product"),
    (*exchange(["201"], ["102"]), "same-product"),
    (*exchange(["101"], ["104"]), "same-product"),
    (*exchange(["101"], ["103"], "gift"), "gift-card"),
    (*exchange(["101"], ["103"], "not hers"), "gift-card"),
    (*exchange(["101"], ["103"]), ""),
    ("return_order_items", {"order_id": "#1", "item_ids": ["201"]}, "Error: not now", "in-time"),
    ("return_order_items", {"order_id": "#4", "item_ids": ["201"]}, order("returned"), ""),
    (*exchange(["101"], ["102"], "gift", order("exchanged")), ""),
    (*exchange(["101"], ["102"], "gift"), "once"),
]
BROKEN = [broken.split() for *_, broken in CALLS]


@pytest.fixture(autouse=True)
def _policy(repo):
    repo.write("rules.yaml", POLICY)


def fired_in(job):
    fired = []
    for tool, input, output, _ in CALLS:
        fired.append(job.before(tool, input).fired)
        if not fired[-1]:
            assert job.after(tool, input, output).outcome == "continue"
    return fired


def test_it_lints_and_eval_finds_each_breach():
    cli("lint", "--strict", status=0)
    calls = [{"tool": tool, "input": i, "output": o, "run": "a", "time": "2027-01-01"} for tool, i, o, _ in CALLS]
    lines = cli_lines("eval", "-", input="\n".join(map(json.dumps, calls)), status=0)
    assert [line["before"]["fired"] for line in lines] == BROKEN


def test_a_job_finds_the_same(repo, store):
    assert fired_in(load_unsigned(repo.policies).start_job()) == BROKEN


def test_a_client_finds_the_same(repo, store):
    write_access(repo, {"agent": {"roles": ["jobRunner"]}})
    repo.publish()
    with serving(repo, store) as served:
        job = served.client().start_job()
        assert fired_in(job) == BROKEN
        running = job.before("get_order_details", {"order_id": "#2"})
        assert job.before(*cancel("#2")[:2]).fired == ["cancel", "own-order"]
        job.withdraw(running)
        assert job.before(*cancel("#2")[:2]).fired == ["cancel"]
