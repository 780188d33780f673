kind: Rule
id: certificate-cap
name: At most 500 in certificates in one job
description: That is 100 for each passenger of the largest booking, however the amount is split.
tools: [send_certificate]
severity: mustPass
onViolation: reject
message: Certificates in one conversation add up to at most 500. Hand the case over if more is due.
check:
  type: match
  total: {tool: send_certificate, of: input.amount}
  greaterThan: 500
---
kind: Rule
id: compensation-eligibility
name: Regular members are compensated only with insurance or in business class
tools: [send_certificate]
severity: mustPass
onViolation: reject
message: A regular member gets a certificate only for a reservation that is insured or in business class.
let:
  trips: memory.reservations.map(id, memory.reservations[id])
check:
  type: match
  expr: >-
    has(memory.customer) && memory.customer.membership == "regular"
    && !trips.exists(trip, trip.insurance == "yes" || trip.cabin == "business")
---
kind: Value
id: compensation
description: Dollars for each passenger.
value: {delayed: 50, cancelled: 100}
---
kind: Rule
id: compensation-amount
name: A certificate is for the set amount for each passenger
tools: [send_certificate]
severity: mustPass
onViolation: reject
message: A certificate is the rate for a delayed or a cancelled flight, times the passengers of that reservation.
let:
  parties: memory.reservations.map(id, size(memory.reservations[id].passengers))
  rates: "[values.compensation.delayed, values.compensation.cancelled]"
check:
  type: match
  expr: has(memory.customer) && !parties.exists(party, input.amount / party in rates)
