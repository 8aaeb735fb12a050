id: sixp-delete
title: DELETE removes a requested cell, which is then not used
setup: The root and one node that has a cell to the root.
references: ["RFC 8480 §3.3.2", "related: ETSI 6P"]
requires: tsch
roles: [node, parent]
steps:
  - stimulus: Make {node} ask {parent} to delete one cell.
  - expect: kind == "sixp" and sixp.code == "delete"
    description: "{node} sends DELETE"
    from: node
    to: parent
    within: 1min
    unbroken: sixp.deleted-cell-unused
  - expect: kind == "sixp" and sixp.code == "success" and sixp.command == "delete"
    description: "{parent} deletes the cell"
    from: parent
    to: node
    within: 1min
    holds: sixp.deleted-*
    unbroken: sixp.held-cell-not-refused
  - wait: 15s
    description: wait for a possible frame in the deleted cell
    required: false
