id: sync-first
title: A node synchronises and is acknowledged in the announced cell
setup: The root and one node that is powered off.
references: ["RFC 8180 §4.1, §4.2", "IEEE 802.15.4-2015 §6.5.4", "related: ETSI SYN"]
requires: tsch
roles: [node, parent]
steps:
  - stimulus: Start {node} within range of {parent}.
  - expect: kind == "eb"
    description: "{parent} announces the network"
    from: parent
    within: 2min
  - expect: mac.type == "data" and has(tsch.asn)
    description: "{node} sends a frame to {parent}"
    from: node
    to: parent
    within: 5min
    holds: slot.frame-within-guard-time
    unbroken: [cell.*, hopping.same-as-network]
  - expect: kind == "ack"
    description: "{parent} acknowledges the frame"
    from: parent
    to: node
    within: 10s
