title: Four TSCH nodes in a line form a network
clock: virtual
duration: 30min
topology:
  net:
    nodes:
      a: {root: true}
      b:
      c:
      d:
    links:
      - between: [a, b]
      - between: [b, c]
      - between: [c, d]
