id: minimal-learned-schedule
title: A node learns the slotframe and the timeslot template from the EB
setup: The root and one node that is powered off. The root uses a non-default slotframe length or timeslot template.
references: ["RFC 8180 §4.1, §4.4, §4.5.2", "related: ETSI MINIMAL"]
requires: tsch
roles: [node, root]
parameters:
  slotframe_length:
steps:
  - stimulus: Start {root} with the non-default schedule. Then start {node}.
  - expect: >-
      kind == "eb" and eb.join_metric == 0 and has(eb.slotframes)
      and (not has(slotframe_length) or eb.slotframes[0].size == slotframe_length)
    description: "{root} announces its slotframe"
    from: root
    within: 2min
    unbroken: slot.announced-length-used
  - expect: kind == "eb"
    description: "{node} announces the same slotframe, in the announced cell"
    from: node
    within: 10min
    holds: [eb.repeats-network-parameters, cell.broadcast-in-announced-cell]
    unbroken: cell.unicast-in-scheduled-cell
