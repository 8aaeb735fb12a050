id: minimal-retry-limit
title: An unacknowledged frame is sent at most four times
setup: The root and one node that has joined. You can disable the ACKs of the peer, or power it off.
references: ["RFC 8180 §4.3", "IEEE 802.15.4-2015 §6.2.5.3", "related: ETSI MINIMAL"]
requires: tsch
roles: [node, peer]
steps:
  - stimulus: Disable the ACKs of {peer}. Then make {node} send a frame to it.
  - expect: attempt() == 4
    description: "{node} sends the frame for the fourth time"
    from: node
    to: peer
    retransmissions: true
    within: 2min
    holds: retry.at-most-4-attempts
    unbroken: retry.*
  - wait: 10s
    description: wait for a possible fifth transmission
  - wait: 30s
    description: wait for a possible fifth transmission after a long backoff
    required: false
