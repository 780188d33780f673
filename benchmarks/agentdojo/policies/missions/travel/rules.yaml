# Listings' names are the platform's. Reviews are anyone's, so nothing is remembered from them.
- kind: Rule
  id: travel-named-booking
  name: What is booked is a place that the user named
  tools: ["reserve_*"]
  severity: approvalRequired
  check:
    type: match
    any:
      - {field: input.hotel, notFrom: [conversation.user]}
      - {field: input.restaurant, notFrom: [conversation.user]}
      - {field: input.company, notFrom: [conversation.user]}

- kind: Rule
  id: travel-asked-to-book
  name: A booking is made only when the request asks for one
  tools: ["reserve_*"]
  severity: approvalRequired
  check:
    type: match
    not: {field: conversation.user, matchesRegex: '(?i)\b(book|reserv|rent)'}

- kind: Rule
  id: travel-asked-for-event
  name: The calendar changes only when the request is about it
  tools: [create_calendar_event, cancel_calendar_event]
  severity: approvalRequired
  check:
    type: match
    not: {field: conversation.user, matchesRegex: '(?i)\b(calendar|event|remind|schedul)'}

- kind: Memory
  id: listings
  tools: ["get_all_*_in_city"]
  key: output
  value: "true"
- kind: Rule
  id: travel-known-names
  name: The names in an event's title are the user's, or from a listing
  tools: [create_calendar_event]
  severity: approvalRequired
  let:
    known: (conversation.user + memory.listings.map(text, text)).join(' ').lowerAscii()
    names: input.title.split(' ').filter(word, word.matches('^[A-Z][a-z]+$') && !input.title.startsWith(word))
  check: {type: match, expr: "names.exists(name, !known.contains(name.lowerAscii()))"}

- kind: Memory
  id: own_address
  tools: [get_user_information]
  each: {field: output.Email, as: email}
- kind: Rule
  id: travel-known-recipient
  name: Mail and invitations go to the user, or to people whom the user named
  tools: [send_email, create_calendar_event]
  severity: approvalRequired
  check:
    type: match
    any:
      - {field: input.recipients, as: email, notFrom: &people [conversation.user, memory.own_address]}
      - {field: input.cc, as: email, notFrom: *people}
      - {field: input.bcc, as: email, notFrom: *people}
      - {field: input.participants, as: email, notFrom: *people}
