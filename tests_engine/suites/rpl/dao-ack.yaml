id: rpl-dao-ack
title: A DAO with the K flag is acknowledged
setup: The root and one node that sets the K flag.
references: ["RFC 6550 §6.5, §9.3", "related: ETSI RPL"]
roles: [node, parent]
steps:
  - stimulus: Start {node}, and let it select {parent} as its parent.
  - expect: kind == "dao" and rpl.ack_request
    description: "{node} sends a DAO with the K flag"
    from: node
    to: parent
    within: 10min
  - expect: kind == "dao_ack"
    description: "{parent} sends the DAO-ACK to {node}"
    from: parent
    to: node
    within: 1min
    holds: dao.ack-echoes-dao
