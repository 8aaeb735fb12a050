id: probe-setup
probe: {device: root_of_line}
steps:
  - expect: kind == eb
    description: the device starts a network
    from: device
    within: 60s + 2000 * slotframe
  - expect: kind == dao and owner(ipv6.src) == child
    description: two reference nodes join the device in a line
    from: peer
    within: 2 * (60s + 2000 * slotframe)
  - wait: 20s + 100 * slotframe
  - perform: ping {device} 16 3
  # A root that leaves IPv6 to a border router may have no address of its own.
  - expect: kind == echo_reply
    description: the device replies to a ping
    from: device
    within: 100 * slotframe
    timeout: settle
  - name: settle
    wait: 50 * slotframe
