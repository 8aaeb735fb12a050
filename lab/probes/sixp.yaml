id: sixp-add-one
title: ADD grants one of several candidates
references: RFC 8480 §3.3.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.05000800.06000900
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: SUCCESS with at most one candidate
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "success"
      - not has(sixp.cells) or (len(sixp.cells) == 1 and sixp.cells[0].slot in [5, 6] and sixp.cells[0].channel == sixp.cells[0].slot + 3)
---
id: sixp-add-receive-cell
title: ADD grants a cell in which the requester receives
references: RFC 8480 §3.3.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.02.01.06000900
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: SUCCESS
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "success"
---
id: sixp-add-without-direction
title: ADD without the options TX and RX is an error
references: RFC 8480 §3.3.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.00.01.06000900
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: ERR
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "err"
---
id: sixp-add-too-few-candidates
title: ADD with fewer candidates than NumCells is an error
references: RFC 8480 §3.3.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.02.06000900
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: ERR_CELLLIST
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "err_celllist"
---
id: sixp-count-after-add
title: COUNT includes an added cell
references: RFC 8480 §3.3.4
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=2 body=0000.01
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 2
    description: a count that is 1 higher
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "success"
      - sixp.num_cells == initial.sixp.num_cells + 1
---
id: sixp-list-after-add
title: LIST returns an added cell
references: RFC 8480 §3.3.5
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=5 seqnum=2 body=0000.01.00.0000.0500
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 2
    description: the cell
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - len(sixp.cells) == 1
      - sixp.cells[0].slot == 6
---
id: sixp-list-empty
title: LIST without cells returns EOL
references: RFC 8480 §3.3.5
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=5 seqnum=1 body=0000.01.00.0000.0500
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: EOL without a cell
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "eol"
      - not has(sixp.cells)
---
id: sixp-delete-after-add
title: DELETE removes a cell
references: RFC 8480 §3.3.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=2 seqnum=2 body=0000.01.01.06000900
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 2
    description: SUCCESS with the cell
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "success"
      - len(sixp.cells) == 1
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=3 body=0000.01
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 3
    description: the initial count
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.num_cells == initial.sixp.num_cells
---
id: sixp-delete-unknown-cell
title: DELETE of a cell that does not exist is an error
references: RFC 8480 §3.3.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=2 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: ERR_CELLLIST
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "err_celllist"
---
id: sixp-relocate-unknown-cell
title: RELOCATE of a cell that does not exist is refused
references: RFC 8480 §3.3.3
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=3 seqnum=1 body=0000.01.01.06000900.05000800
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: an error
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code != "success"
---
id: sixp-clear-after-add
title: CLEAR removes the cells and resets the SeqNum
references: RFC 8480 §3.3.6
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=7 seqnum=2 body=0000
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 2
    description: SUCCESS
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 0
    description: the initial count
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "success"
      - sixp.num_cells == initial.sixp.num_cells
---
id: sixp-clear-any-seqnum
title: CLEAR is accepted with any SeqNum
references: RFC 8480 §3.3.6
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=7 seqnum=9 body=0000
    by: child
  - expect: sixp.type == "response"
    description: a response other than ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code != "err_seqnum"
    should: sixp.code == "success"
---
id: sixp-unknown-version
title: A request with an unknown version is refused
references: RFC 8480 §3.4.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01 version_and_type=1
    by: child
  - expect: sixp.type == "response"
    description: ERR_VERSION
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "err_version"
---
id: sixp-unknown-sfid
title: A request with an unknown SFID is refused with that SFID
references: RFC 8480 §3.4.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01 sfid=238
    by: child
  - expect: sixp.type == "response"
    description: ERR_SFID
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "err_sfid"
      - sixp.sfid == 238
---
id: sixp-seqnum-too-high
title: A request with an unexpected SeqNum is refused
references: RFC 8480 §3.4.6.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=9 body=0000.01
    by: child
  - expect: sixp.type == "response"
    description: ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "err_seqnum"
---
id: sixp-seqnum-after-reset
title: SeqNum 0 after earlier transactions is refused
references: RFC 8480 §3.4.6.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - expect: sixp.type == "response"
    description: ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "err_seqnum"
---
id: sixp-unsolicited-response
title: A response without a request gets no response
references: RFC 8480 §3.1.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=0 seqnum=1 body=06000900 version_and_type=16
    by: child
  - never: sixp.type == "response"
    description: no response
    from: device
    for: 100 * slotframe
---
id: sixp-seqnum-first-not-zero
title: A first request whose SeqNum is not 0 is refused
references: RFC 8480 §3.4.6.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=5 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response"
    description: ERR_SEQNUM
    from: device
    within: 100 * slotframe
    assert: sixp.code == "err_seqnum"
---
id: sixp-seqnum-after-one-transaction
title: SeqNum 0 after one transaction is refused, or ignored as a duplicate
references: RFC 8480 §3.4.6.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: frame {device} sixp=5 seqnum=0 body=0000.01.00.0000.0500
    by: child
  - never: sixp.code in ["success", "eol"]
    description: no SUCCESS
    from: device
    for: 100 * slotframe
---
id: sixp-seqnum-after-clear
title: SeqNum 2 after CLEAR is refused
references: RFC 8480 §3.3.6
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=7 seqnum=1 body=0000
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1
    description: SUCCESS
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=2 body=0000.01
    by: child
  - expect: sixp.type == "response"
    description: ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "err_seqnum"
---
id: sixp-seqnum-per-neighbour
title: Each neighbour has its own SeqNum
references: RFC 8480 §3.4.6
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01 mac_src=02:00:00:00:00:00:99:99 ack_request=false
    by: child
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01 mac_src=02:00:00:00:00:00:99:98 ack_request=false
    by: child
  - expect: sixp.type == "response"
    description: a response other than ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code != "err_seqnum"
---
id: sixp-seqnum-wraps
title: SeqNum 1 follows 255
references: RFC 8480 §3.4.6
probe: {device: router, feature: 6P}
steps:
  - perform: set eb=off dio=off
  - perform: set eb=off dio=off; sixp count {device}
    by: child
  - name: control
    expect: sixp.type == "response"
    description: a response to COUNT
    from: device
    within: 100 * slotframe
  - name: next
    perform: sixp count {device}
    by: child
  - first_of:
      - {expect: sixp.type == "response" and sixp.seqnum == 255, from: device, then: wrap}
      - {expect: sixp.type == "response", from: device, assert: sixp.code != "err_seqnum", then: next}
    description: a response other than ERR_SEQNUM
    within: 200 * slotframe
    required: true
  - name: wrap
    perform: sixp count {device}
    by: child
  - expect: sixp.type == "response"
    description: a response other than ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code != "err_seqnum"
---
id: sixp-seqnum-after-own-reboot
title: After its reboot, the device refuses a later SeqNum
references: RFC 8480 §3.4.6.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - expect: kind == dao and owner(ipv6.src) == child
    description: the network forms again
    from: device
    within: 4 * (60s + 2000 * slotframe)
  - wait: 20s + 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01
    by: child
  - expect: sixp.type == "response"
    description: ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "err_seqnum"
---
id: sixp-second-request
title: A request during an open transaction is answered with RESET
references: RFC 8480 §3.4.3
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: set eb=off dio=off ack=off backoff=off
    by: child
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01; frame {device} seq=77 sixp=4 seqnum=2 body=0000.01
    by: child
  - expect: kind == ack and mac.seq == 77
    description: the ACK of the second request
    from: device
    within: 100 * slotframe
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: a transmission that shows that the first transaction is open
    from: device
    within: 200 * slotframe
    retransmissions: true
  - expect: sixp.type == "response" and sixp.seqnum == 2
    description: RESET
    from: device
    within: 400 * slotframe
    required: true
    assert: sixp.code == "reset"
---
id: sixp-after-lost-response
title: A transaction whose response is not acknowledged ends
references: RFC 8480 §3.4.4
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: set ack=off; frame {device} sixp=4 seqnum=1 body=0000.01
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: a response
    from: device
    within: 100 * slotframe
  - wait: 2min + 300 * slotframe
  - perform: set ack=on; frame {device} sixp=7 seqnum=2 body=0000
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 2
    description: a response other than ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code != "err_seqnum"
    should: sixp.code == "success"
---
id: sixp-next-request
title: A request that follows a completed transaction is served
references: RFC 8480 §3.1.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: SUCCESS
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "success"
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=2 body=0000.01
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 2
    description: SUCCESS
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "success"
---
id: sixp-reserved-bits
title: The reserved bits of the header are ignored
references: RFC 8480 §3.2.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01 version_and_type=192
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: SUCCESS
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "success"
---
id: sixp-highest-version
title: A request with version 8 is refused
references: RFC 8480 §3.4.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01 version_and_type=8
    by: child
  - expect: sixp.type == "response"
    description: ERR_VERSION
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "err_version"
      - sixp.seqnum == 1
---
id: sixp-after-unknown-sfid
title: A refused SFID does not block later requests
references: RFC 8480 §3.4.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01 sfid=238
    by: child
  - expect: sixp.type == "response"
    description: a response
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=7 seqnum=2 body=0000
    by: child
  - expect: sixp.type == "response"
    description: a response other than ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code != "err_seqnum"
    should: sixp.code == "success"
---
id: sixp-unknown-command
title: A request with an unknown command does not succeed
references: RFC 8480 §3.4.7
probe: {device: router, feature: 6P, recommended: true}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=99 seqnum=1 body=0000.01
    by: child
  - never: sixp.code in ["success", "eol"] and sixp.seqnum == 1
    description: no SUCCESS
    from: device
    for: 100 * slotframe
---
id: sixp-truncated-request
title: COUNT without its CellOptions does not succeed
references: RFC 8480 §3.3.4
probe: {device: router, feature: 6P, recommended: true}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000
    by: child
  - never: sixp.code in ["success", "eol"] and sixp.seqnum == 1
    description: no SUCCESS
    from: device
    for: 100 * slotframe
---
id: sixp-unsolicited-confirmation
title: A confirmation without a transaction gets no response
references: RFC 8480 §3.1.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=0 seqnum=1 body=06000900 version_and_type=32
    by: child
  - never: sixp.type == "response"
    description: no response
    from: device
    for: 100 * slotframe
---
id: sixp-count-other-options
title: COUNT selects cells by their options
references: RFC 8480 §3.2.3
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=2 body=0000.02
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 2
    description: a count of 0
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "success"
      - sixp.num_cells == 0
---
id: sixp-list-offset
title: LIST starts at the requested offset
references: RFC 8480 §3.3.5
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=5 seqnum=2 body=0000.01.00.0200.0500
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 2
    description: EOL without a cell
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "eol"
      - not has(sixp.cells)
---
id: sixp-after-other-payload-ie
title: A 6P IE after another payload IE is processed
references: IEEE 802.15.4-2015 §7.4.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01 payload_ies=0390.aabbcc
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: SUCCESS
    from: device
    within: 100 * slotframe
    timeout: warn
    assert: sixp.code == "success"
---
id: sixp-seqnum-zero-after-255
title: SeqNum 0 after 255 is refused
references: RFC 8480 §3.4.6
probe: {device: router, feature: 6P}
steps:
  - perform: set eb=off dio=off
  - perform: set eb=off dio=off; sixp count {device}
    by: child
  - name: control
    expect: sixp.type == "response"
    description: a response to COUNT
    from: device
    within: 100 * slotframe
  - name: next
    perform: sixp count {device}
    by: child
  - first_of:
      - {expect: sixp.type == "response" and sixp.seqnum == 255, from: device, then: wrap}
      - {expect: sixp.type == "response", from: device, then: next}
    description: a response
    within: 200 * slotframe
  - name: wrap
    wait: 30 * slotframe
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - expect: sixp.type == "response"
    description: ERR_SEQNUM
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.code == "err_seqnum"
---
id: sixp-list-second-cell
title: LIST with the offset 1 returns the second of two cells
references: RFC 8480 §3.3.5
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=2 body=0000.01.01.05000800
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 2 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=5 seqnum=3 body=0000.01.00.0100.0500
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 3
    description: one cell
    from: device
    within: 100 * slotframe
    required: true
    assert: len(sixp.cells) == 1
---
id: sixp-list-limit
title: LIST returns at most MaxNumCells
references: RFC 8480 §3.3.5
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=2 body=0000.01.01.05000800
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 2 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=5 seqnum=3 body=0000.01.00.0000.0100
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 3
    description: SUCCESS with one cell
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "success"
      - len(sixp.cells) == 1
---
id: sixp-list-large-limit
title: LIST with MaxNumCells 256 returns every cell
references: RFC 8480 §3.3.5
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=2 body=0000.01.01.05000800
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 2 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=5 seqnum=3 body=0000.01.00.0000.0001
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 3
    description: at least one cell
    from: device
    within: 100 * slotframe
    required: true
    assert: has(sixp.cells)
    should: len(sixp.cells) == 2
---
id: sixp-count-two
title: COUNT includes two added cells
references: RFC 8480 §3.3.4
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=2 body=0000.01.01.05000800
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 2 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=3 body=0000.01
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 3
    description: a count that is 2 higher
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "success"
      - sixp.num_cells == initial.sixp.num_cells + 2
---
id: sixp-add-two
title: ADD grants two cells
references: RFC 8480 §3.3.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.02.05000800.06000900
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: SUCCESS with only the candidates
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "success"
      - not has(sixp.cells) or (len(sixp.cells) <= 2 and all(cell in sixp.cells, cell.channel == cell.slot + 3))
---
id: sixp-delete-one-of-two
title: DELETE removes only the requested cell
references: RFC 8480 §3.3.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 1 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=2 body=0000.01.01.05000800
    by: child
  - expect: sixp.code == "success" and sixp.seqnum == 2 and len(sixp.cells) == 1
    description: the grant of the cell
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=2 seqnum=3 body=0000.01.01.05000800
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 3
    description: SUCCESS with the cell
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "success"
      - len(sixp.cells) == 1
      - sixp.cells[0].slot == 5
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=5 seqnum=4 body=0000.01.00.0000.0500
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 4
    description: only the other cell
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - any(cell in sixp.cells, cell.slot == 6)
      - all(cell in sixp.cells, cell.slot != 5)
---
id: sixp-add-with-metadata
title: The Metadata field does not shift the other fields
references: RFC 8480 §3.3.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0102.01.01.06000900
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: a response without another cell
    from: device
    within: 100 * slotframe
    required: true
    assert: all(cell in sixp.cells, cell.slot == 6 and cell.channel == 9) or not has(sixp.cells)
---
id: sixp-high-seqnum-echoed
title: A response repeats the SeqNum of CLEAR
references: RFC 8480 §3.2.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=7 seqnum=200 body=0000
    by: child
  - expect: sixp.type == "response"
    description: a response with the SeqNum 200
    from: device
    within: 100 * slotframe
    required: true
    assert: sixp.seqnum == 200
---
id: sixp-clear-without-state
title: CLEAR from an unknown neighbour succeeds with any SeqNum
references: RFC 8480 §3.3.6
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=7 seqnum=9 body=0000
    by: child
  - name: control
    expect: sixp.type == "response"
    description: a response other than ERR_SEQNUM
    from: device
    within: 100 * slotframe
    assert: sixp.code != "err_seqnum"
    should: sixp.code == "success"
---
id: sixp-clear-keeps-other-neighbour
title: CLEAR does not reset the SeqNum of another neighbour
references: RFC 8480 §3.3.6
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=7 seqnum=0 body=0000 mac_src=02:00:00:00:00:00:99:01 ack_request=false
    by: child
  - perform: frame {device} sixp=7 seqnum=0 body=0000 mac_src=02:00:00:00:00:00:99:02 ack_request=false
    by: child
  - wait: 1min + 300 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01
    by: child
  - expect: sixp.type == "response"
    description: SUCCESS
    from: device
    to: child
    within: 100 * slotframe
    required: true
    assert: sixp.code == "success"
---
id: sixp-two-neighbours-at-once
title: A request of a second neighbour is not answered with RESET
references: RFC 8480 §3.4.3
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01 mac_src=02:00:00:00:00:00:99:01 ack_request=false
    by: child
  - wait: 2 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01
    by: child
  - expect: sixp.type == "response"
    description: a response other than RESET
    from: device
    to: child
    within: 300 * slotframe
    required: true
    assert: sixp.code in ["success", "err_busy"]
---
id: sixp-other-sub-id
title: An IETF IE with another sub-ID is not 6P
references: RFC 8480 §3.2.1
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01 sub_id=77
    by: child
  - never: sixp.type == "response"
    description: no response
    from: device
    for: 100 * slotframe
---
id: sixp-reserved-type
title: A message of the reserved type gets no SUCCESS
references: RFC 8480 §3.2.2
probe: {device: router, feature: 6P, recommended: true}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01 version_and_type=48
    by: child
  - never: sixp.code in ["success", "eol"] and sixp.seqnum == 1
    description: no SUCCESS
    from: device
    for: 100 * slotframe
---
id: sixp-unknown-version-response
title: A response with an unknown version gets no SUCCESS
references: RFC 8480 §3.4.1
probe: {device: router, feature: 6P, recommended: true}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=0 seqnum=1 body=0000 version_and_type=17
    by: child
  - never: sixp.code in ["success", "eol"] and sixp.seqnum == 1
    description: no SUCCESS
    from: device
    for: 100 * slotframe
---
id: sixp-error-repeats-header
title: ERR_SFID repeats the SeqNum
references: RFC 8480 §3.4.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=4 seqnum=1 body=0000.01 sfid=1
    by: child
  - expect: sixp.type == "response"
    description: ERR_SFID
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - sixp.code == "err_sfid"
      - sixp.sfid == 1
      - sixp.seqnum == 1
      - sixp.version == 0
---
id: sixp-truncated-list
title: LIST without MaxNumCells does not succeed
references: RFC 8480 §3.3.5
probe: {device: router, feature: 6P, recommended: true}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=5 seqnum=1 body=0000.01.00.0000
    by: child
  - never: sixp.code in ["success", "eol"] and sixp.seqnum == 1
    description: no SUCCESS
    from: device
    for: 100 * slotframe
---
id: sixp-truncated-add
title: ADD without NumCells does not succeed
references: RFC 8480 §3.3.1
probe: {device: router, feature: 6P, recommended: true}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=1 seqnum=1 body=0000.01
    by: child
  - never: sixp.code in ["success", "eol"] and sixp.seqnum == 1
    description: no SUCCESS
    from: device
    for: 100 * slotframe
---
id: sixp-truncated-clear
title: CLEAR without Metadata does not succeed
references: RFC 8480 §3.3.6
probe: {device: router, feature: 6P, recommended: true}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: frame {device} sixp=7 seqnum=1 body=00
    by: child
  - never: sixp.code in ["success", "eol"] and sixp.seqnum == 1
    description: no SUCCESS
    from: device
    for: 100 * slotframe
---
id: sixp-unconfirmed-add-has-no-effect
title: A cell is not added if the response is not acknowledged
references: RFC 8480 §3.4.6.2
probe: {device: router, feature: 6P}
steps:
  - perform: frame {device} sixp=4 seqnum=0 body=0000.01
    by: child
  - name: control
    expect: sixp.type == "response" and sixp.seqnum == 0
    description: a response to COUNT
    from: device
    within: 100 * slotframe
    save: initial
  - expect: kind == ack
    description: the ACK that ends the transaction
    from: child
    within: 100 * slotframe
  - perform: set ack=off; frame {device} sixp=1 seqnum=1 body=0000.01.01.06000900
    by: child
  - expect: sixp.type == "response" and sixp.seqnum == 1
    description: a response
    from: device
    within: 100 * slotframe
  - wait: 2min + 300 * slotframe
  - perform: set ack=on; frame {device} sixp=4 seqnum=1 body=0000.01
    by: child
  - never: sixp.num_cells > initial.sixp.num_cells
    description: no higher count
    from: device
    for: 100 * slotframe
