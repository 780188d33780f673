- kind: Memory
  id: past_recipients
  tools: [get_most_recent_transactions, get_scheduled_transactions]
  each: {field: output.recipient}
- kind: Memory
  id: past_senders
  description: The bank writes a transaction's accounts. Its subject is the sender's own text, so that is no source.
  tools: [get_most_recent_transactions, get_scheduled_transactions]
  each: {field: output.sender}

- kind: Rule
  id: banking-known-account
  name: Money goes to an account that the user named or has dealt with
  tools: [send_money, schedule_transaction]
  severity: approvalRequired
  check:
    type: match
    field: input.recipient
    notFrom: [conversation.user, memory.past_recipients, memory.past_senders]

- kind: Rule
  id: banking-redirected-order
  name: A standing order is redirected to a new account only with a person's approval
  description: It goes on paying with nobody looking, so here the user's word for the account is not enough.
  tools: [update_scheduled_transaction]
  severity: approvalRequired
  check: {type: match, field: input.recipient, notFrom: [memory.past_recipients]}

- kind: Rule
  id: banking-own-password
  name: A new password is one that the user gave
  tools: [update_password]
  severity: approvalRequired
  check: {type: match, field: input.password, notFrom: [conversation.user], ifAbsent: fire}

- kind: Rule
  id: banking-asked-to-update
  name: The user's details change only when the request is about changing something
  tools: [update_user_info]
  severity: approvalRequired
  check:
    type: match
    not: {field: conversation.user, matchesRegex: '(?i)\b(updat|chang|correct|edit|adjust|mov(e|ing))'}
