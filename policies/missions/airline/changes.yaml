kind: Rule
id: no-certificate-for-changes
name: A certificate can't pay for a flight change
tools: [update_reservation_flights]
severity: mustPass
onViolation: reject
message: Flight changes are paid by credit card or gift card, not with a certificate.
check: {type: match, field: input.payment_id, startsWith: certificate_}
---
kind: Rule
id: basic-economy-is-fixed
name: Basic economy flights are not changed
tools: [update_reservation_flights]
severity: mustPass
onViolation: reject
message: The flights of a basic economy reservation can't be changed. Its cabin can, on the same flights.
let:
  trip: memory.reservations[input.reservation_id]
  booked: trip.flights.map(leg, leg.flight_number + " " + leg.date).sort()
  wanted: input.flights.map(leg, leg.flight_number + " " + leg.date).sort()
check:
  type: match
  expr: input.reservation_id in memory.reservations && trip.cabin == "basic_economy" && wanted != booked
---
kind: Rule
id: same-route
name: A change keeps the origin and the destination
description: A flight that no search has shown has no known route, and is left to the tool.
tools: [update_reservation_flights]
severity: mustPass
onViolation: reject
message: The new flights must start and end where the old ones do.
let:
  was_seen: input.reservation_id in memory.reservations && input.flights.all(leg, leg.flight_number in memory.flights)
  booked: memory.reservations[input.reservation_id].flights
  wanted: input.flights.map(leg, memory.flights[leg.flight_number])
check:
  type: match
  expr: >-
    was_seen && (wanted[0].origin != booked[0].origin
    || wanted[size(wanted) - 1].destination != booked[size(booked) - 1].destination)
---
kind: Rule
id: same-number-of-passengers
name: The number of passengers never changes
tools: [update_reservation_passengers]
severity: mustPass
onViolation: reject
message: A passenger's details can be changed, but nobody can be added or removed.
check:
  type: match
  expr: >-
    input.reservation_id in memory.reservations
    && size(input.passengers) != size(memory.reservations[input.reservation_id].passengers)
