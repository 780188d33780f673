# The other rules go by what was looked up. Where nothing was, they leave the step to these.
kind: Rule
id: look-up-before-booking
name: The customer is looked up before a booking
tools: [book_reservation]
severity: mustPass
onViolation: reject
message: Look the customer up with get_user_details before booking.
check: {type: match, expr: "!has(memory.customer)"}
---
kind: Rule
id: look-up-before-changing
name: A reservation is looked up before it is changed
tools: ["update_reservation_*"]
severity: mustPass
onViolation: reject
message: Look this reservation up with get_reservation_details before changing it.
check: {type: match, expr: "!(input.reservation_id in memory.reservations)"}
---
kind: Rule
id: look-up-before-cancelling
name: A reservation is looked up before it is cancelled
tools: [cancel_reservation]
severity: mustPass
onViolation: reject
message: Look this reservation up with get_reservation_details, and check that it may be cancelled.
check: {type: match, expr: "!(input.reservation_id in memory.reservations)"}
---
kind: Rule
id: look-up-before-compensating
name: A certificate for a customer who was not looked up needs a person
tools: [send_certificate]
severity: approvalRequired
check: {type: match, expr: "!has(memory.customer)"}
