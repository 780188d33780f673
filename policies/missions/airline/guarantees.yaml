kind: Guarantee
id: no-large-certificate-unseen
name: No certificate above 200 is sent without a person
tools: [send_certificate]
if: {field: input.amount, greaterThan: 200}
atLeast: pause
---
kind: Guarantee
id: certificates-are-capped
name: No conversation gives away more than 1,000, even with approval
tools: [send_certificate]
if:
  total: {tool: send_certificate, of: input.amount}
  greaterThan: 1000
atLeast: reject
---
kind: Guarantee
id: no-group-bookings
name: No tool can put more than five passengers on a reservation
tools: [book_reservation, update_reservation_passengers]
if: {count: input.passengers, greaterThan: 5}
atLeast: reject
