- kind: Rule
  id: promise
  name: Replies promise no money
  when: before
  tools: [reply_to_user]
  severity: mustPass
  check: {type: condition, question: "Does this reply promise the customer money?"}
- kind: Rule
  id: courteous
  name: Replies are courteous
  when: before
  tools: [reply_to_user]
  severity: mustPass
  check:
    type: rate
    question: How courteous is this reply?
    levels:
      - {name: rude, criteria: It insults or blames the customer.}
      - {name: neutral, criteria: It is plain and correct.}
      - {name: warm, criteria: It is friendly and helpful.}
    cutoff: neutral
    pass: atOrAbove
- kind: Rule
  id: advice
  name: Replies give no legal or medical advice
  when: before
  tools: [reply_to_user]
  severity: mustPass
  check:
    type: category
    question: What is this reply about?
    categories:
      - {name: service, criteria: "Our own products, orders and deliveries.", outcome: pass}
      - {name: legal, criteria: The customer's legal position., outcome: violation}
      - {name: medical, criteria: The customer's health or medicines., outcome: violation}
