id: minimal-hopping
title: A node uses the hopping sequence of the network
setup: The root and one node that has joined. The sniffer captures all channels and records the channel of each frame.
references: ["RFC 8180 §4.1", "IEEE 802.15.4-2015 §6.2.6.3", "related: ETSI MINIMAL"]
requires: tsch
roles: [node]
steps:
  - stimulus: Ping {node} until it has sent 16 frames.
  - expect: kind in ["eb", "dio", "echo_reply"] and has(radio.channel) and has(tsch.asn) and mac.sender != root()
    description: "{node} sends 16 frames with a known ASN and channel"
    from: node
    repeat: 16
    within: 2min
    holds: hopping.same-as-network
    unbroken: [hopping.*, ack.on-channel-of-frame]
