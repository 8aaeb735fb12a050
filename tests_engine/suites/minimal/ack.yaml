id: minimal-ack
title: A unicast frame gets a well-formed Enhanced ACK
setup: The root and one node that has joined.
references: ["RFC 8180 §4.5.1, §4.5.3", "IEEE 802.15.4-2015 §7.3.3", "related: ETSI MINIMAL"]
requires: tsch
roles: [node, peer]
steps:
  - stimulus: Ping {node} from {peer}.
  - expect: mac.type == "data"
    description: "{peer} sends a unicast frame"
    from: peer
    to: node
    within: 1min
    holds: mac.unicast-requests-ack
  - expect: kind == "ack"
    description: "{node} acknowledges the frame"
    from: node
    to: peer
    within: 10s
    holds: ack.has-time-correction
    unbroken: [ack.*, mac.version-2, mac.destination-pan-only]
