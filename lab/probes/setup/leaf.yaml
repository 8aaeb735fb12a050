id: probe-setup
probe: {device: leaf}
steps:
  - expect: kind != ack
    description: the device synchronises and sends a frame
    from: device
    within: 60s + 2000 * slotframe
  - expect: kind == dao
    description: the device selects the root as its parent and sends a DAO
    from: device
    within: 60s + 2000 * slotframe
  - wait: 20s + 100 * slotframe
  - perform: ping {device} 16 3
  - expect: kind == echo_reply
    description: the device replies to a ping
    from: device
    within: 100 * slotframe
  - wait: 50 * slotframe
