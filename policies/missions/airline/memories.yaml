# What the agent has been shown so far. A tool that fails answers with a text, which writes none of these.
kind: Memory
id: customer
tools: [get_user_details]
onlyIf: {expr: has(output.membership)}
---
kind: Memory
id: reservations
description: Each reservation as it was last seen.
tools: [get_reservation_details, book_reservation, "update_reservation_*", cancel_reservation]
key: output.reservation_id
---
kind: Memory
id: flights
description: Each flight that a search or a reservation has shown.
tools: ["search_*", get_reservation_details, book_reservation, "update_reservation_*"]
each: 'tool.startsWith("search_") ? output.flatten() : output.flights'
key: item.flight_number
