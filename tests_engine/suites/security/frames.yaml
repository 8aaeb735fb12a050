id: security-frames
title: EBs are authenticated, and data and ACKs are secured
setup: The root and one node, with both keys set. Configure the keys or the PSK in Slotwise.
references: ["RFC 8180 §4.6", "IEEE 802.15.4-2015 §9", "related: ETSI L2SEC"]
requires: tsch
roles: [node, parent]
steps:
  - stimulus: Ping {node} from {parent}.
  - expect: kind == "eb" and mac.security.status == "verified"
    description: "{parent} sends an EB whose MIC verifies"
    from: parent
    within: 2min
    holds: security.eb-not-encrypted
  - expect: mac.type == "data" and mac.security.status == "verified"
    description: "{node} sends a secured frame to {parent}"
    from: node
    to: parent
    within: 5min
    holds: security.mic-verifies
    unbroken: security.*
  - expect: kind == "ack" and has(mac.security)
    description: "{parent} sends a secured ACK"
    from: parent
    to: node
    within: 10s
    holds: security.mic-verifies
    unbroken: security.*
