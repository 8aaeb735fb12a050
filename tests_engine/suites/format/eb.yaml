id: format-eb
title: The root's Enhanced Beacons are well formed
setup: Only the root.
references: ["RFC 8180 §4.5.1, §4.5.2, §6.1", "related: ETSI FORMAT"]
requires: tsch
roles: [root]
steps:
  - stimulus: Start {root}.
  - expect: kind == "eb" and (not has(eb.join_metric) or eb.join_metric == 0 or mac.sender == root())
    description: "{root} sends three EBs"
    from: root
    repeat: 3
    within: 2min
    holds: [mac.version-2, eb.sent-to-broadcast, eb.has-synchronization-ie, eb.has-slotframe-ie]
    unbroken: [eb.*, mac.ies-well-formed, mac.destination-pan-only, rpl.root-join-metric-zero]
