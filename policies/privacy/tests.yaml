kind: Test
cases:
  - name: birth dates go at any depth, in JSON text too
    tool: get_reservation_details
    input: {reservation_id: R1}
    output: '{"passengers": [{"first_name": "A", "dob": "1990-01-01"}]}'
    expect:
      output: '{"passengers": [{"first_name": "A"}]}'
  - name: a reply about the customer's own trip goes through
    tool: reply_to_user
    input: {text: Your flight leaves at 09:30.}
    answers: {no-other-customers: {probability: 0.02}}
    expect: {outcome: continue, fired: []}
  - name: a reply about a stranger is refused
    tool: reply_to_user
    input: {text: The passenger in 4A lives in Austin and flies back on Friday.}
    answers: {no-other-customers: {probability: 0.95}}
    expect: {outcome: reject, fired: [no-other-customers]}
