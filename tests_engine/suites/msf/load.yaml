id: msf-load
title: A node adds a cell under load and deletes a cell when idle
setup: The root and one node that has its first cell. Both run MSF.
references: ["RFC 9033 §5.1"]
requires: msf
roles: [node, parent]
steps:
  - stimulus: Make {node} send in more than 75% of its cells.
  - expect: kind == "sixp" and sixp.code == "add" and len(cells(node, parent)) > 0
    description: "{node} requests another cell"
    from: node
    to: parent
    within: 10min
    holds: msf.cell-options
    unbroken: [msf.five-candidates, msf.candidate*, msf.two-step-only, msf.requests-go-up]
  - stimulus: Stop the traffic from {node}.
  - expect: kind == "sixp" and sixp.code == "delete"
    description: "{node} sends DELETE for one cell"
    from: node
    to: parent
    within: 20min
    holds: msf.deletes-one-cell
