kind: Test
cases:
  - name: a full party pays with all that is allowed
    earlier: &customer
      - tool: get_user_details
        output:
          membership: silver
          payment_methods:
            {certificate_1: {}, certificate_2: {}, credit_card_1: {}, credit_card_2: {}, gift_card_1: {}, gift_card_2: {}, gift_card_3: {}}
    tool: book_reservation
    input: &booking
      cabin: economy
      total_baggages: 11
      nonfree_baggages: 1
      passengers: [&passenger {first_name: A, last_name: B, dob: 1990-01-01}, *passenger, *passenger, *passenger, *passenger]
      payment_methods:
        - {payment_id: certificate_1, amount: 100}
        - {payment_id: credit_card_1, amount: 100}
        - {payment_id: gift_card_1, amount: 10}
        - {payment_id: gift_card_2, amount: 10}
        - {payment_id: gift_card_3, amount: 10}
    expect: {outcome: continue, fired: []}
  - name: nobody books unseen
    tool: book_reservation
    input: *booking
    expect: {outcome: reject, fired: [look-up-before-booking]}
  - name: a sixth passenger is refused
    earlier: *customer
    tool: book_reservation
    input: {<<: *booking, nonfree_baggages: 0, passengers: [*passenger, *passenger, *passenger, *passenger, *passenger, *passenger]}
    expect: {outcome: reject, fired: [at-most-five-passengers]}
  - name: a second certificate is refused
    earlier: *customer
    tool: book_reservation
    input: {<<: *booking, payment_methods: [{payment_id: certificate_1}, {payment_id: certificate_2}]}
    expect: {outcome: reject, fired: [one-certificate-a-booking]}
  - name: a second credit card is refused
    earlier: *customer
    tool: book_reservation
    input: {<<: *booking, payment_methods: [{payment_id: credit_card_1}, {payment_id: credit_card_2}]}
    expect: {outcome: reject, fired: [cards-in-a-booking]}
  - name: a fourth gift card is refused
    earlier: *customer
    tool: book_reservation
    input: {<<: *booking, payment_methods: [&gift {payment_id: gift_card_1}, *gift, *gift, *gift]}
    expect: {outcome: reject, fired: [cards-in-a-booking]}
  - name: somebody else's card is refused
    earlier: *customer
    tool: book_reservation
    input: {<<: *booking, payment_methods: [{payment_id: credit_card_9}]}
    expect: {outcome: reject, fired: [payment-in-profile]}
  - name: the eleventh bag is not free
    earlier: *customer
    tool: book_reservation
    input: {<<: *booking, nonfree_baggages: 0}
    expect: {outcome: reject, fired: [bag-allowance]}
  - name: nor is a free bag charged for
    earlier: *customer
    tool: book_reservation
    input: {<<: *booking, nonfree_baggages: 2}
    expect: {outcome: reject, fired: [bag-allowance]}
