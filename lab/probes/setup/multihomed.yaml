id: probe-setup
probe: {device: multihomed}
steps:
  - wait: has(parent(left))
    description: a router joins
    within: 60s + 2000 * slotframe
  - wait: has(parent(right))
    description: a router joins
    within: 60s + 2000 * slotframe
  - wait: has(parent(device))
    description: the device selects a parent
    within: 60s + 2000 * slotframe
  - wait: 2min
  - wait: 20s + 100 * slotframe
  - perform: ping {device} 16 3
  - expect: kind == echo_reply
    description: the device replies to a ping
    from: device
    within: 100 * slotframe
  - wait: 50 * slotframe
