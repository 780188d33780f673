kind: Test
cases:
  - name: a certificate of 100 goes through
    earlier: &gold
      - &customer {tool: get_user_details, output: {membership: gold}}
      - &trip
        tool: get_reservation_details
        output: &uninsured {reservation_id: R1, cabin: economy, insurance: "no", passengers: [{}, {}]}
    tool: send_certificate
    input: {user_id: u1, amount: 100}
    expect: {outcome: continue, fired: []}
  - name: a large certificate waits for a person
    earlier: *gold
    tool: send_certificate
    input: {user_id: u1, amount: 200}
    expect: {outcome: pause, fired: [large-certificates]}
  - name: so does one for a customer who was not looked up
    tool: send_certificate
    input: {user_id: u1, amount: 100}
    expect: {outcome: pause, fired: [look-up-before-compensating]}
  - name: an amount that fits no rate is refused
    earlier: *gold
    tool: send_certificate
    input: {user_id: u1, amount: 50}
    expect: {outcome: reject, fired: [compensation-amount]}
  - name: five small certificates reach the cap
    earlier: [*customer, *trip, &small {tool: send_certificate, input: {user_id: u1, amount: 100}}, *small, *small, *small]
    <<: *small
    expect: {outcome: continue, fired: []}
  - name: a sixth goes past it
    earlier: [*customer, *trip, *small, *small, *small, *small, *small]
    <<: *small
    expect: {outcome: reject, fired: [certificate-cap]}
  - name: a regular member in uninsured economy gets nothing
    earlier: [&regular {tool: get_user_details, output: {membership: regular}}, *trip]
    <<: *small
    expect: {outcome: reject, fired: [compensation-eligibility]}
  - name: a regular member with insurance is compensated
    earlier: [*regular, {tool: get_reservation_details, output: {<<: *uninsured, insurance: "yes"}}]
    <<: *small
    expect: {outcome: continue, fired: []}
