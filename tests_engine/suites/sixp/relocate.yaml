id: sixp-relocate
title: RELOCATE moves a cell to one of the candidate cells
setup: The root and one node that has a cell to the root.
references: ["RFC 8480 §3.3.3", "related: ETSI 6P"]
requires: tsch
roles: [node, parent]
steps:
  - stimulus: Make {node} ask {parent} to relocate one cell.
  - expect: kind == "sixp" and sixp.code == "relocate"
    description: "{node} sends RELOCATE"
    from: node
    to: parent
    within: 1min
    holds: sixp.relocation-list
    unbroken: sixp.relocated-cell-unused
  - expect: kind == "sixp" and sixp.code == "success" and sixp.command == "relocate"
    description: "{parent} selects one of the candidate cells"
    from: parent
    to: node
    within: 1min
    holds: sixp.granted-cell-offered
    unbroken: [sixp.relocat*, sixp.granted-count]
  - wait: 15s
    description: wait for a possible frame in the old cell
    required: false
