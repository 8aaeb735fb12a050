id: msf-cell-after-clear
title: After CLEAR from its parent, the device requests a cell
references: RFC 9033 §4.6
requires: msf
probe: {device: leaf, profile: {request_cell: true}}
steps:
  - perform: sixp clear {device}
  - expect: sixp.type == "request" and sixp.code == "add"
    description: ADD
    from: device
    within: 2min + 300 * slotframe
    required: true
---
id: msf-clear-after-err-seqnum
title: ERR_SEQNUM makes the device send CLEAR
references: RFC 9033 §12
requires: msf
probe: {device: leaf, recommended: true, profile: {request_cell: true}}
steps:
  - perform: set sixp_code=6; sixp clear {device}
  - name: control
    expect: sixp.type == "request" and sixp.code == "add"
    description: ADD
    from: device
    within: 2min + 300 * slotframe
  - expect: sixp.type == "request" and sixp.code == "clear"
    description: CLEAR
    from: device
    within: 2min + 300 * slotframe
    required: true
---
id: msf-clear-after-err-celllist
title: ERR_CELLLIST makes the device send CLEAR
references: RFC 9033 §12
requires: msf
probe: {device: leaf, recommended: true, profile: {request_cell: true}}
steps:
  - perform: set sixp_code=7; sixp clear {device}
  - name: control
    expect: sixp.type == "request" and sixp.code == "add"
    description: ADD
    from: device
    within: 2min + 300 * slotframe
  - expect: sixp.type == "request" and sixp.code == "clear"
    description: CLEAR
    from: device
    within: 2min + 300 * slotframe
    required: true
---
id: msf-wait-after-err-busy
title: After ERR_BUSY, the device waits for 30 s and retries
references: RFC 9033 §12
requires: msf
probe: {device: leaf, recommended: true, profile: {request_cell: true}}
steps:
  - perform: set sixp_code=8; sixp clear {device}
  - name: control
    expect: sixp.code == "err_busy"
    description: the refusal of ADD
    from: peer
    within: 2min + 300 * slotframe
  - never: sixp.type == "request" and sixp.code == "add"
    description: no ADD
    from: device
    for: 29s
  - expect: sixp.type == "request" and sixp.code == "add"
    description: another ADD
    from: device
    within: 2min + 300 * slotframe
    required: true
---
id: msf-wait-after-err-locked
title: After ERR_LOCKED, the device waits for 30 s and retries
references: RFC 9033 §12
requires: msf
probe: {device: leaf, recommended: true, profile: {request_cell: true}}
steps:
  - perform: set sixp_code=9; sixp clear {device}
  - name: control
    expect: sixp.code == "err_locked"
    description: the refusal of ADD
    from: peer
    within: 2min + 300 * slotframe
  - never: sixp.type == "request" and sixp.code == "add"
    description: no ADD
    from: device
    for: 29s
  - expect: sixp.type == "request" and sixp.code == "add"
    description: another ADD
    from: device
    within: 2min + 300 * slotframe
    required: true
---
id: msf-retry-after-timeout
title: An ADD without a response is repeated
references: RFC 9033 §9
requires: msf
probe: {device: leaf, profile: {request_cell: true}}
steps:
  - perform: set sixp=off; sixp clear {device}
  - name: control
    expect: sixp.type == "request" and sixp.code == "add"
    description: ADD
    from: device
    within: 2min + 300 * slotframe
  - expect: sixp.type == "request"
    description: another request
    from: device
    within: 5min + 1000 * slotframe
    required: true
