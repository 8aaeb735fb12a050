id: sync-keep-alive
title: An idle node stays synchronised and then replies to a ping
setup: The root and one node that has joined. No application traffic.
references: ["RFC 8180 §4.5.3, §6.2", "IEEE 802.15.4-2015 §6.5.4", "related: ETSI SYN"]
requires: tsch
roles: [node, parent]
steps:
  - stimulus: Leave {node} idle for longer than its keep-alive period.
  - expect: kind == "keep_alive"
    description: "{node} sends a keep-alive to its time source"
    from: node
    to: parent
    within: 5min
    unbroken: [rpl.time-source-is-parent, slot.frame-within-guard-time]
  - expect: kind == "ack"
    description: "{parent} sends an ACK with a time correction"
    from: parent
    to: node
    within: 10s
    holds: ack.has-time-correction
    unbroken: ack.time-correction-matches-offset
  - stimulus: Ping {node} from the root.
  - expect: kind == "echo_reply" and owner(ipv6.src) == node
    description: "{node} sends an echo reply"
    from: node
    within: 1min
