"""A small workspace with a Value, a Memory, a `let` and the time, for the tests of each interface."""

from tests.support import rule

FREE_BAGS = {"kind": "Value", "id": "free_bags", "value": {"economy": 1, "business": 2}, "changeNote": "The new fares"}
TRIPS = {"kind": "Memory", "id": "trips", "tools": ["get_trip"], "key": "input.id"}
BAGS = rule(
    "bags",
    "approvalRequired",
    {"expr": "input.bags > values.free_bags[trip.cabin]"},
    tools=["add_bags"],
    let={"trip": "memory.trips[input.id]"},
)
LATE = rule(
    "late", check={"expr": "now - timestamp(memory.trips[input.id].booked) > duration('24h')"}, tools=["cancel"]
)
DOCUMENTS = [FREE_BAGS, TRIPS, BAGS, LATE]
LOOKUP = {"tool": "get_trip", "input": {"id": "T1"}, "output": {"cabin": "economy", "booked": "2024-05-15", "pin": 7}}


def add_bags(job, bags, trip="T1"):
    """The decision, after the trip has been looked up."""
    job.before("get_trip", {"id": trip})
    job.after("get_trip", {"id": trip}, LOOKUP["output"])
    return job.before("add_bags", {"id": trip, "bags": bags})
