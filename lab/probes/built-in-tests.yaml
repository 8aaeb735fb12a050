# The built-in tests that reference nodes can perform. `stimuli` gives the node and the command for a step's position.
- {test: format-eb, probe: {device: root, skips_setup: true}, roles: {root: device}}
- {test: sync-first, probe: {skips_setup: true}, roles: {node: device, parent: peer}}
- test: sync-keep-alive
  probe: {feature: keep-alives}
  roles: {node: device, parent: peer}
  stimuli: {1: [peer, set eb=off dio=off], 4: [peer, "ping {device} 16 3"]}
- test: minimal-ack
  probe: {}
  roles: {node: device, peer: peer}
  stimuli: {1: [peer, "ping {device}"]}
- test: minimal-retry-limit
  probe: {feature: four attempts}
  roles: {node: device, peer: peer}
  stimuli: {1: [peer, "set ack=off; ping link:{device}"]}
- test: minimal-hopping
  probe: {}
  roles: {node: device}
  stimuli: {1: [peer, "ping {device} 16 24"]}
- {test: rpl-dio-rank, probe: {device: router, skips_setup: true}, roles: {root: peer, router: device, leaf: child}}
- {test: rpl-dao, probe: {skips_setup: true}, roles: {node: device, parent: peer}}
- {test: rpl-dao-ack, probe: {device: root, skips_setup: true, feature: DAO-ACKs}, roles: {node: peer, parent: device}}
- test: rpl-forwarding
  probe: {device: router}
  roles: {leaf: child, router: device}
  stimuli: {1: [child, "udp {peer}"]}
- test: lorh-upward
  probe: {device: router, feature: 6LoRH}
  roles: {leaf: child, router: device}
  stimuli: {1: [child, "udp {peer}"]}
- test: lorh-downward
  probe: {device: router, feature: 6LoRH}
  roles: {root: peer, router: device, leaf: child}
  stimuli: {1: [peer, "ping {child}"]}
- test: security-frames
  probe: {needs_keys: true}
  roles: {node: device, parent: peer}
  stimuli: {1: [peer, "ping {device} 16 10"]}
- test: security-wrong-data-key
  probe: {device: root, needs_keys: true}
  roles: {node: peer, root: device}
  stimuli: {1: [peer, "frame {device} security=wrong-key"]}
- test: sixp-add
  probe: {device: router, feature: 6P}
  roles: {node: child, parent: device}
  stimuli: {1: [child, sixp add]}
- test: sixp-count
  probe: {device: router, feature: 6P}
  roles: {node: child, parent: device}
  stimuli: {1: [child, sixp add; sixp count]}
- test: sixp-list
  probe: {device: router, feature: 6P}
  roles: {node: child, parent: device}
  stimuli: {1: [child, sixp add; sixp list]}
- test: sixp-delete
  probe: {device: router, feature: 6P}
  roles: {node: child, parent: device}
  stimuli: {1: [child, sixp add; sixp delete]}
- test: sixp-relocate
  probe: {device: router, feature: 6P RELOCATE}
  roles: {node: child, parent: device}
  stimuli: {1: [child, sixp add; sixp relocate]}
- test: sixp-clear
  probe: {device: router, feature: 6P}
  roles: {node: child, parent: device}
  stimuli: {1: [child, sixp add; sixp clear]}
- test: sixp-bad-version
  probe: {device: router, feature: 6P}
  roles: {node: child, parent: device}
  stimuli: {1: [child, "frame {device} sixp=4 version_and_type=1 body=0000.01"]}
- test: sixp-bad-sfid
  probe: {device: router, feature: 6P}
  roles: {node: child, parent: device}
  stimuli: {1: [child, "frame {device} sixp=4 sfid=238 body=0000.01"]}
- test: sixp-bad-cell-list
  probe: {device: router, feature: 6P}
  roles: {node: child, parent: device}
  stimuli: {1: [child, "frame {device} sixp=2 body=0000.01.01.06000900"]}
- test: lowpan-echo
  probe: {}
  roles: {node: peer, peer: device}
  stimuli: {1: [peer, "ping link:{device}"]}
- test: lowpan-fragments
  probe: {}
  roles: {node: peer, peer: device}
  stimuli: {1: [peer, "ping link:{device} 253"]}
- test: lowpan-multicast
  probe: {}
  roles: {node: peer, peer: device}
  stimuli: {1: [peer, "ping ff02::1 16 3"]}
