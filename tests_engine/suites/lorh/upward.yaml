id: lorh-upward
title: An upward packet carries the RPI as a 6LoRH
setup: A root, a router and a leaf in a line, all using RFC 8138.
references: ["RFC 8138 §6.3", "RFC 8180 §5.4", "RFC 6550 §11.2", "related: ETSI 6LoRH"]
roles: [leaf, router]
steps:
  - stimulus: Make {leaf} send a packet to the root.
  - expect: kind in ["dao", "udp", "coap", "echo_reply"] and ipv6.rpi.form == "6lorh" and owner(ipv6.src) == leaf
    description: "{leaf} sends a packet with an RPI-6LoRH"
    from: leaf
    to: router
    within: 2min
    holds: lorh.well-formed
    unbroken: [lorh.*, rpi.present, rpi.direction, rpi.instance, rpi.no-error-at-source]
    let: {source: ipv6.src}
  - expect: kind in ["dao", "udp", "coap", "echo_reply"] and ipv6.src == source
    description: "{router} forwards the packet with its own rank"
    from: router
    within: 1min
    holds: rpi.sender-rank-updated
    unbroken: [rpl.headers-as-6lorh, rpi.present, rpi.direction]
