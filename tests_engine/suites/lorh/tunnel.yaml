id: lorh-tunnel
title: A packet from outside the network is encapsulated with an IP-in-IP 6LoRH
setup: A root, a router and a leaf in a line, in non-storing mode, all using RFC 8138. One external host.
references: ["RFC 8138 §7", "RFC 9008 §8.2.2", "related: ETSI 6LoRH"]
roles: [root, router, leaf]
steps:
  - stimulus: Ping {leaf} from a host outside the network.
  - expect: kind == "echo_request" and ipv6.tunnel.form == "6lorh" and mac.sender == root()
    description: "{root} encapsulates the request"
    from: root
    to: router
    within: 1min
    holds: lorh.order
    unbroken: [lorh.*, route.*]
  - expect: kind == "echo_request"
    description: "{router} forwards the request"
    from: router
    to: leaf
    within: 1min
    unbroken: [lorh.*, forward.tunnel-hop-limit-decremented, forward.headers-added-in-tunnel]
