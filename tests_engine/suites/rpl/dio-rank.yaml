id: rpl-dio-rank
title: Each node advertises the DODAG with a greater rank than its parent
setup: A root, a router and a leaf in a line.
references: ["RFC 6550 §6.3, §8.2", "RFC 8180 §5, §6.1", "related: ETSI RPL"]
roles: [root, router, leaf]
steps:
  - stimulus: Start all three nodes, and let the network form.
  - expect: kind == "dio" and mac.sender == root()
    description: "{root} advertises the DODAG"
    from: root
    within: 5min
    holds: [rpl.well-formed, rpl.root-rank]
    unbroken: [rpl.objective-function-zero, rpl.min-hop-rank-increase-256, rpl.trickle-defaults, rpl.dodagid-routable]
  - expect: kind == "dio" and parent(router) == root
    description: "{router} advertises the DODAG as a child of the root"
    from: router
    within: 10min
    holds: [rpl.rank-above-parent, rpl.dio-repeats-parent]
    unbroken: [rpl.rank-*, rpl.version-*, rpl.configuration-unchanged, rpl.prefix-unchanged, rpl.join-metric-*]
  - expect: kind == "dio" and parent(leaf) == router
    description: "{leaf} advertises the DODAG as a child of the router"
    from: leaf
    within: 10min
    holds: [rpl.rank-above-parent, rpl.dio-repeats-parent]
    unbroken: [rpl.rank-*, rpl.no-eb-before-rank, rpl.link-scope]
