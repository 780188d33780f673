kind: Test
cases:
  - name: any reservation is cancelled within 24 hours
    earlier: &uninsured
      - tool: get_reservation_details
        output: &trip
          reservation_id: R1
          cabin: economy
          insurance: "no"
          created_at: "2024-05-14T15:00:00"
          flights: [{flight_number: HAT001, date: "2024-05-20"}]
    tool: cancel_reservation
    input: {reservation_id: R1}
    time: 2024-05-15T15:00:00Z
    expect: {outcome: continue, fired: []}
  - name: a second later it waits for a person
    earlier: *uninsured
    tool: cancel_reservation
    input: {reservation_id: R1}
    time: 2024-05-15T15:00:01Z
    expect: {outcome: pause, fired: [uninsured-cancellations]}
  - name: insurance lifts that
    earlier: [{tool: get_reservation_details, output: {<<: *trip, insurance: "yes"}}]
    tool: cancel_reservation
    input: {reservation_id: R1}
    time: 2024-05-19T12:00:00Z
    expect: {outcome: continue, fired: []}
  - name: so does business class
    earlier: &business [{tool: get_reservation_details, output: {<<: *trip, cabin: business}}]
    tool: cancel_reservation
    input: {reservation_id: R1}
    time: 2024-05-19T12:00:00Z
    expect: {outcome: continue, fired: []}
  - name: a trip that has begun stays
    earlier: *business
    tool: cancel_reservation
    input: {reservation_id: R1}
    time: 2024-05-21T00:00:00Z
    expect: {outcome: reject, fired: [flown-trips-stay]}
  - name: looking up another reservation is not enough
    earlier: *business
    tool: cancel_reservation
    input: {reservation_id: R2}
    expect: {outcome: reject, fired: [look-up-before-cancelling]}
  - name: a lookup that failed is not enough
    earlier:
      - {tool: get_reservation_details, input: {reservation_id: R1}, output: "Error: no such reservation"}
    tool: cancel_reservation
    input: {reservation_id: R1}
    expect: {outcome: reject, fired: [look-up-before-cancelling]}
