kind: Value
id: free_bags
description: Checked bags that are free for each passenger, by membership and cabin.
value:
  regular: {basic_economy: 0, economy: 1, business: 2}
  silver: {basic_economy: 1, economy: 2, business: 3}
  gold: {basic_economy: 2, economy: 3, business: 3}
---
kind: Rule
id: bag-allowance
name: Exactly the bags beyond the allowance are paid for
tools: [book_reservation, update_reservation_baggages]
severity: mustPass
onViolation: reject
message: nonfree_baggages is the number of bags beyond the free allowance for this membership, cabin and party.
let:
  is_new: tool == "book_reservation"
  was_seen: has(memory.customer) && (is_new || input.reservation_id in memory.reservations)
  trip: "is_new ? input : memory.reservations[input.reservation_id]"
  free: values.free_bags[memory.customer.membership][trip.cabin] * size(trip.passengers)
check:
  type: match
  expr: was_seen && input.nonfree_baggages != math.greatest(0, input.total_baggages - free)
---
kind: Rule
id: bags-only-added
name: Checked bags are added, never removed
tools: [update_reservation_baggages]
severity: mustPass
onViolation: reject
check:
  type: match
  expr: >-
    input.reservation_id in memory.reservations
    && input.total_baggages < memory.reservations[input.reservation_id].total_baggages
