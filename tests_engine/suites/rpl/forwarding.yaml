id: rpl-forwarding
title: A router forwards a packet upward and changes only the hop limit
setup: A root, a router and a leaf in a line.
references: ["RFC 8200 §3", "RFC 6550 §11.2", "related: ETSI RPL"]
roles: [leaf, router]
steps:
  - stimulus: Make {leaf} send a packet to the root.
  - expect: kind in ["dao", "udp", "coap", "echo_reply"] and owner(ipv6.src) == leaf and owner(ipv6.dst) != router
    description: "{leaf} sends a packet for the root to {router}"
    from: leaf
    to: router
    within: 2min
    let: {source: ipv6.src}
  - expect: kind in ["dao", "udp", "coap", "echo_reply"] and ipv6.src == source
    description: "{router} forwards the packet"
    from: router
    within: 1min
    holds: forward.hop-limit-decremented
    unbroken: [forward.*, ipv6.checksum-kept-in-transit]
