id: rpl-dao
title: A node advertises its address in a DAO
setup: A root, a router and a leaf in a line.
references: ["RFC 6550 §6.4, §9", "related: ETSI RPL"]
roles: [node, parent]
steps:
  - stimulus: Start {node}, and let it select {parent} as its parent.
  - expect: kind == "dao" and owner(ipv6.src) == node
    description: "{node} sends its DAO through {parent}"
    from: node
    to: parent
    within: 10min
    holds: [dao.has-target, dao.*storing-form]
    unbroken: dao.*
