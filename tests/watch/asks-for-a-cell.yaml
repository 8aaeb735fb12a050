id: asks-for-a-cell
title: A node asks for a <b>cell</b> </script>
roles: [node, parent]
steps:
  - stimulus: Make {node} ask for a cell.
  - expect: sixp.type == "request" and sixp.code == "add"
    from: node
    to: parent
    save: request
  - expect: sixp.type == "response"
    from: parent
    to: node
    within: 30s
    assert:
      - sixp.seqnum == request.sixp.seqnum
  - verify: Did the green light come on?
