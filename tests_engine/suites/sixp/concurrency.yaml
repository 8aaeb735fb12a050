id: sixp-concurrency
title: A cell that two nodes request is granted only once
setup: The root and two nodes, in a star topology.
references: ["RFC 8480 §3.4.3", "related: ETSI 6P"]
requires: tsch
roles: [node, sibling, parent]
steps:
  - stimulus: Make {node} and {sibling} both ask {parent} for the same cell, at the same time.
  - expect: kind == "sixp" and sixp.code == "add"
    description: "{node} requests the cell"
    from: node
    to: parent
    within: 1min
    let: {wanted: sixp.cells}
  - expect: kind == "sixp" and sixp.code == "add" and any(cell in sixp.cells, cell in wanted)
    description: "{sibling} requests the same cell"
    from: sibling
    to: parent
    within: 1min
  - expect: kind == "sixp" and sixp.type == "response"
    description: "{parent} grants the cell to at most one node"
    from: parent
    to: sibling
    within: 1min
    holds: sixp.cell-granted-once
