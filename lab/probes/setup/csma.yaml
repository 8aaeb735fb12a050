id: probe-setup
probe: {device: leaf}
steps:
  - wait: 1s
  - perform: ping link:{device} 16 3
  - expect: kind == echo_reply
    description: the device replies to a ping
    from: device
    within: 100 * slotframe
  - wait: 30 * slotframe
