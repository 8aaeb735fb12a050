id: security-wrong-eb-key
title: A node with the wrong key for EBs does not join
setup: The root and one node with a different K1. No other nodes.
references: ["RFC 8180 §4.6", "related: ETSI L2SEC"]
requires: tsch
on_request: true
roles: [root]
parameters:
  window: 2min
steps:
  - stimulus: Set a K1 on the node that differs from the K1 of {root}. Then restart the node.
  - expect: kind == "eb" and has(mac.security)
    description: "{root} sends a secured EB"
    from: root
    within: 2min
  - never: mac.type == "data"
    description: no data frame is sent to {root} for {window}
    to: root
    for: window
