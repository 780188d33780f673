kind: Rule
id: at-most-five-passengers
name: At most five passengers in a booking
tools: [book_reservation, update_reservation_passengers]
severity: mustPass
onViolation: reject
message: A booking takes at most five passengers. Split the party.
check: {type: match, count: input.passengers, greaterThan: 5}
---
kind: Rule
id: one-certificate-a-booking
name: At most one travel certificate in a booking
tools: [book_reservation]
severity: mustPass
onViolation: reject
message: A booking takes at most one travel certificate. Ask how the customer wants to pay the rest.
check:
  type: match
  count: input.payment_methods
  where: {field: payment_id, startsWith: certificate_}
  greaterThan: 1
---
kind: Rule
id: cards-in-a-booking
name: At most one credit card and three gift cards in a booking
tools: [book_reservation]
severity: mustPass
onViolation: reject
message: A booking takes at most one credit card and three gift cards.
check:
  type: match
  any:
    - count: input.payment_methods
      where: {field: payment_id, startsWith: credit_card_}
      greaterThan: 1
    - count: input.payment_methods
      where: {field: payment_id, startsWith: gift_card_}
      greaterThan: 3
---
kind: Rule
id: payment-in-profile
name: Every payment method is in the customer's profile
tools: [book_reservation, update_reservation_flights, update_reservation_baggages]
severity: mustPass
onViolation: reject
message: Use a payment method that is already in the customer's profile.
let:
  used: 'tool == "book_reservation" ? input.payment_methods.map(each, each.payment_id) : [input.payment_id]'
check:
  type: match
  expr: has(memory.customer) && used.exists(id, !(id in memory.customer.payment_methods))
