id: lorh-downward
title: A downward packet follows its SRH-6LoRH
setup: A root, a router and a leaf in a line, in non-storing mode, all using RFC 8138.
references: ["RFC 8138 §5", "RFC 8180 §5.4", "related: ETSI 6LoRH"]
roles: [root, router, leaf]
steps:
  - stimulus: Ping {leaf} from {root}.
  - expect: kind == "echo_request" and ipv6.route.form == "6lorh" and mac.sender == root()
    description: "{root} sends the request with an SRH-6LoRH"
    from: root
    to: router
    within: 1min
    holds: [lorh.well-formed, route.sent-to-next-entry]
    unbroken: [lorh.*, route.*]
  - expect: kind == "echo_request"
    description: "{router} removes its entry and forwards the request"
    from: router
    to: leaf
    within: 1min
    holds: route.advanced-by-one
    unbroken: route.*
