id: probe-traffic
probe: {device: router}
steps:
  - perform: ping {child} 16 3
  - expect: kind == echo_reply and owner(ipv6.src) == child
    description: the device forwards a ping along a source route, and its reply
    from: device
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: ping {device} 200 3
  - expect: kind == echo_reply and len(icmpv6.data) == 200
    description: the device replies to a fragmented ping
    from: device
    within: 300 * slotframe
  - wait: 50 * slotframe
  - perform: sixp count {device}
    by: child
  - expect: sixp.type == "response"
    description: the device answers a 6P request
    from: device
    within: 100 * slotframe
