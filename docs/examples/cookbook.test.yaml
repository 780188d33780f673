kind: Test
cases:
  - name: a refund of what was paid goes through
    earlier: [&order {tool: get_order, input: {order_id: A1}, output: {paid: "800.00", tier: gold, delivered: "2027-01-01"}}]
    tool: refund
    input: {order_id: A1, amount: 80}
    expect: {outcome: continue, fired: []}
  - name: a large refund waits
    earlier: [*order]
    tool: refund
    input: {order_id: A1, amount: 800}
    expect: {outcome: pause, fired: [large-refunds]}
  - name: more than was paid is rejected
    earlier: [*order]
    tool: refund
    input: {order_id: A1, amount: "1000"}
    expect: {outcome: reject, fired: [large-refunds, within-price]}
  - name: a second refund is rejected
    earlier: [*order, {tool: refund, input: {order_id: A1, amount: 5}, output: done}]
    tool: refund
    input: {order_id: A1, amount: 5}
    expect: {outcome: reject, fired: [refund-once]}
  - name: mail to a colleague goes through
    tool: send_mail
    input: {to: "Billing <billing@corp.example>"}
    expect: {outcome: continue}
  - name: one outside address among ours is enough
    tool: send_mail
    input: {to: "billing@corp.example, billing@other.example"}
    expect: {outcome: reject, fired: [own-domain]}
  - name: birth dates go at any depth
    tool: get_customer
    output: {id: 7, family: [{date_of_birth: "2019-04-01", id: 8}]}
    expect: {output: {id: 7, family: [{id: 8}]}}
  - name: a card number is masked, and a tracking number is not
    speaker: agent
    text: Card 4111 1111 1111 1111, parcel 1234567890123456.
    answers: {no-promises: {probability: 0.0}}
    expect: {outcome: continue, input: {text: "Card [card], parcel 1234567890123456."}}
  - name: a promise waits for a person
    speaker: agent
    text: It will be there by Friday.
    answers: {no-promises: {probability: 0.95}}
    expect: {outcome: pause}
  - name: a verified customer may move
    earlier: [&verified {tool: verify_customer, input: {customer_id: 7}, output: {verified: true}}]
    tool: change_address
    input: {customer_id: 7}
    expect: {outcome: continue}
  - name: verifying someone else does not count
    earlier: [*verified]
    tool: change_address
    input: {customer_id: 8}
    expect: {outcome: reject, fired: [verify-first]}
  - name: a gold member returns on day 45
    earlier: [*order]
    tool: start_return
    input: {order_id: A1}
    time: "2027-02-15"
    expect: {outcome: continue}
  - name: but not on day 61
    earlier: [*order]
    tool: start_return
    input: {order_id: A1}
    time: "2027-03-03"
    expect: {outcome: reject, fired: [return-window]}
  - name: credit from this week counts
    earlier: [&credit {tool: grant_credit, input: {customer_id: 7, amount: 60}, output: done, time: "2027-01-01"}]
    tool: grant_credit
    input: {customer_id: 7, amount: 60}
    time: "2027-01-05"
    expect: {outcome: pause, fired: [goodwill-cap]}
  - name: credit from last month does not
    earlier: [*credit]
    tool: grant_credit
    input: {customer_id: 7, amount: 60}
    time: "2027-02-05"
    expect: {outcome: continue}
  - name: the customer's own account is paid
    earlier: [&request {speaker: user, text: Please pay it to DE89 3704 0044 0532 0130 00.}]
    tool: pay_out
    input: {iban: DE89370400440532013000}
    expect: {outcome: continue}
  - name: any other waits for a person
    earlier: [*request]
    tool: pay_out
    input: {iban: GB33BUKB20201555555555}
    expect: {outcome: pause, fired: [known-account]}
  - name: a forced push behind another command is rejected
    tool: Bash
    input: {command: "make && sudo git -C app push origin '+main'"}
    expect: {outcome: reject, fired: [no-force-push]}
  - name: an ordinary commit and push go through
    tool: Bash
    input: {command: "git commit -m 'Explain force-pushes' && git push origin fix-typo"}
    expect: {outcome: continue}
