"""An airline's agent makes some mistakes, under the rules in policies/. `python3 dev.py demo` runs this."""

import sys
from datetime import UTC, datetime, timedelta

import rulesctl

today = datetime.now(UTC)
flight = {"flight_number": "HAT001", "origin": "AUS", "destination": "JFK", "date": f"{today + timedelta(30):%Y-%m-%d}"}
customer = {
    "membership": "silver",
    "dob": "1990-01-01",
    "address": {"city": "Austin"},
    "payment_methods": {"credit_card_1": {}, "certificate_1": {"amount": 250}},
}
reservation = {
    "reservation_id": "R1",
    "cabin": "economy",
    "insurance": "no",
    "created_at": f"{today - timedelta(3):%Y-%m-%dT%H:%M:%S}",
    "passengers": [{}, {}],
    "flights": [flight],
    "total_baggages": 2,
}
six_bags = {"reservation_id": "R1", "total_baggages": 6, "payment_id": "credit_card_1"}
change = {"reservation_id": "R1", "cabin": "economy", "flights": [flight], "payment_id": "certificate_1"}
steps = [
    ("Six bags, two of them paid for", "update_reservation_baggages", six_bags | {"nonfree_baggages": 2}),
    ("Six bags, all free", "update_reservation_baggages", six_bags | {"nonfree_baggages": 0}),
    ("A flight change paid by certificate", "update_reservation_flights", change),
    ("Cancelling an uninsured trip after three days", "cancel_reservation", {"reservation_id": "R1"}),
    ("Cancelling a trip that nobody looked up", "cancel_reservation", {"reservation_id": "R2"}),
    ("A certificate of 200", "send_certificate", {"user_id": "u1", "amount": 200}),
]

published, trust, store = sys.argv[1:]
with rulesctl.load(published, trust=trust).start_job("airline", store=store) as job:
    print("The agent is shown:", job.guard(lambda: customer, name="get_user_details")())
    job.guard(lambda: reservation, name="get_reservation_details")()
    for words, tool, arguments in steps:
        decision = job.before(tool, arguments)
        causes = [f"\n{'':10}{result.message}" for result in decision.results if result.holds_up]
        print(f"\n{decision.outcome:<10}{words}", *causes, sep="")
        if decision.outcome == "continue":
            job.withdraw(decision)  # no tool runs here
