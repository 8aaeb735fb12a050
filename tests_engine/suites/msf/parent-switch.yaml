id: msf-parent-switch
title: A node gets cells from its new parent before it sends CLEAR to the old parent
setup: A node within range of two possible parents. All run MSF.
references: ["RFC 9033 §5.2"]
requires: msf
roles: [node, parent]
steps:
  - stimulus: Make {node} switch from {parent} to another parent.
  - expect: kind == "sixp" and sixp.code == "clear"
    description: "{node} sends CLEAR to {parent} after it gets cells from its new parent"
    from: node
    to: parent
    within: 20min
    holds: msf.add-before-clear
  - wait: parent(node) != parent and len(cells(node, parent(node))) > 0
    description: "{node} has a cell to its new parent"
    within: 5min
