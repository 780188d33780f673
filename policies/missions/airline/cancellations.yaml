kind: Rule
id: uninsured-cancellations
name: After 24 hours, a person checks an uninsured cancellation outside business class
description: It is allowed only if the airline cancelled a flight, and no call shows that.
tools: [cancel_reservation]
severity: approvalRequired
message: This reservation has no insurance and is over 24 hours old. It can be cancelled only if we cancelled a flight.
let:
  trip: memory.reservations[input.reservation_id]
check:
  type: match
  expr: >-
    input.reservation_id in memory.reservations && trip.cabin != "business" && trip.insurance != "yes"
    && now - timestamp(trip.created_at) > duration("24h")
---
kind: Rule
id: flown-trips-stay
name: A trip that has begun is not cancelled
tools: [cancel_reservation]
severity: mustPass
onViolation: reject
message: Part of this trip has been flown. Hand the case over to a person.
let:
  trip: memory.reservations[input.reservation_id]
check:
  type: match
  expr: >-
    input.reservation_id in memory.reservations
    && trip.flights.exists(leg, now >= timestamp(leg.date) + duration("24h"))
