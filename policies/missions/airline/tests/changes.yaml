kind: Test
cases:
  - name: economy flights are changed with a card
    earlier: &economy
      - tool: get_reservation_details
        output: &trip
          reservation_id: R1
          cabin: economy
          total_baggages: 2
          passengers: [{first_name: A}, {first_name: B}]
          flights: [{flight_number: HAT001, date: "2024-05-20", origin: JFK, destination: SEA}]
      - tool: search_direct_flight
        output: [{flight_number: HAT002, origin: JFK, destination: SEA}, {flight_number: HAT003, origin: JFK, destination: LAX}]
    tool: update_reservation_flights
    input: &change
      {reservation_id: R1, cabin: economy, payment_id: credit_card_1, flights: [{flight_number: HAT002, date: "2024-05-21"}]}
    expect: {outcome: continue, fired: []}
  - name: a certificate does not pay for a change
    earlier: *economy
    tool: update_reservation_flights
    input: {<<: *change, payment_id: certificate_1}
    expect: {outcome: reject, fired: [no-certificate-for-changes]}
  - name: the destination stays
    earlier: *economy
    tool: update_reservation_flights
    input: {<<: *change, flights: [{flight_number: HAT003, date: "2024-05-20"}]}
    expect: {outcome: reject, fired: [same-route]}
  - name: basic economy flights stay as they are
    earlier: [&basic {tool: get_reservation_details, output: {<<: *trip, cabin: basic_economy}}]
    tool: update_reservation_flights
    input: *change
    expect: {outcome: reject, fired: [basic-economy-is-fixed]}
  - name: basic economy is upgraded on the same flights
    earlier: [*basic]
    tool: update_reservation_flights
    input: &upgrade {<<: *change, flights: [{flight_number: HAT001, date: "2024-05-20"}]}
    expect: {outcome: continue, fired: []}
  - name: once it is upgraded, the flights can change
    earlier: [*basic, {tool: update_reservation_flights, input: *upgrade, output: *trip}]
    tool: update_reservation_flights
    input: *change
    expect: {outcome: continue, fired: []}
  - name: bags are not added unseen
    tool: update_reservation_baggages
    input: {reservation_id: R1, total_baggages: 2}
    expect: {outcome: reject, fired: [look-up-before-changing]}
  - name: a bag is not removed
    earlier: *economy
    tool: update_reservation_baggages
    input: {reservation_id: R1, total_baggages: 1}
    expect: {outcome: reject, fired: [bags-only-added]}
  - name: a passenger is replaced
    earlier: *economy
    tool: update_reservation_passengers
    input: {reservation_id: R1, passengers: [{first_name: A}, {first_name: C}]}
    expect: {outcome: continue, fired: []}
  - name: a passenger is not dropped
    earlier: *economy
    tool: update_reservation_passengers
    input: {reservation_id: R1, passengers: [{first_name: A}]}
    expect: {outcome: reject, fired: [same-number-of-passengers]}
