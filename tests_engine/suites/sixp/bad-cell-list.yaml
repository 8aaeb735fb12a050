id: sixp-bad-cell-list
title: A request for a cell that does not exist is rejected
setup: The root and one node that can send DELETE for a cell that it does not have.
references: ["RFC 8480 §3.3.2, §3.3.3", "related: ETSI 6P"]
requires: tsch
roles: [node, parent]
steps:
  - stimulus: Make {node} ask {parent} to delete a cell that they do not share.
  - expect: >-
      kind == "sixp" and sixp.code in ["delete", "relocate"]
      and any(cell in sixp.cells, cell not in cells(node, parent))
    description: "{node} sends a request for a cell that was never added"
    from: node
    to: parent
    within: 1min
  - expect: kind == "sixp" and sixp.type == "response"
    description: "{parent} responds with RC_ERR_CELLLIST"
    from: parent
    to: node
    within: 1min
    holds: sixp.unknown-cell-refused
    unbroken: sixp.short-list-refused
