id: sixp-list
title: LIST returns the cells that two nodes share
setup: The root and one node that has a cell to the root. The sniffer captures every 6P transaction between them.
references: ["RFC 8480 §3.3.5", "related: ETSI 6P"]
requires: tsch
roles: [node, parent]
steps:
  - stimulus: Make {node} send LIST to {parent}.
  - expect: kind == "sixp" and sixp.code == "list"
    description: "{node} sends LIST"
    from: node
    to: parent
    within: 1min
  - expect: kind == "sixp" and sixp.code in ["success", "eol"]
    description: "{parent} lists the correct cells"
    from: parent
    to: node
    within: 1min
    holds: sixp.list-correct
    unbroken: sixp.list-*
