id: two-prompts
title: A node requests a cell from its parent, and the operator verifies it
roles: [node, parent]
steps:
  - stimulus: Make {node} ask {parent} for a cell; $(touch injected)
    by: node
  - expect: sixp.type == "request" and sixp.code == "add"
    from: node
    to: parent
    within: 600s
  - verify: Does {parent} list the cell?
    by: parent
