id: nd-solicitation
title: A Neighbor Solicitation gets a solicited advertisement
references: RFC 4861 §7.2.4
probe: {device: leaf, feature: Neighbor Solicitations}
steps:
  - perform: send link:{device} solicit=link:{device}
  - name: control
    expect: kind == neighbor_advertisement
    description: a Neighbor Advertisement
    from: device
    within: 100 * slotframe
    assert:
      - nd.solicited
      - ipv6.hop_limit == 255
      - owner(nd.target) == device
      - icmpv6.code == 0
---
id: nd-unknown-option
title: An unknown option in a solicitation is ignored
references: RFC 4861 §4.6
probe: {device: leaf, feature: Neighbor Solicitations}
steps:
  - perform: send link:{device} solicit=link:{device}
  - name: control
    expect: kind == neighbor_advertisement
    description: a Neighbor Advertisement
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: send link:{device} solicit=link:{device} nd_options=fd01.000000000000
  - expect: kind == neighbor_advertisement
    description: a Neighbor Advertisement
    from: device
    within: 100 * slotframe
    required: true
---
id: nd-hop-limit
title: A solicitation with the hop limit 254 is discarded
references: RFC 4861 §7.1.1
probe: {device: leaf, feature: Neighbor Solicitations}
steps:
  - perform: send link:{device} solicit=link:{device}
  - name: control
    expect: kind == neighbor_advertisement
    description: a Neighbor Advertisement
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: send link:{device} solicit=link:{device} hop_limit=254
  - never: kind == neighbor_advertisement
    description: no Neighbor Advertisement
    from: device
    for: 100 * slotframe
---
id: nd-code
title: A solicitation with the code 1 is discarded
references: RFC 4861 §7.1.1
probe: {device: leaf, feature: Neighbor Solicitations}
steps:
  - perform: send link:{device} solicit=link:{device}
  - name: control
    expect: kind == neighbor_advertisement
    description: a Neighbor Advertisement
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: send link:{device} solicit=link:{device} code=1
  - never: kind == neighbor_advertisement
    description: no Neighbor Advertisement
    from: device
    for: 100 * slotframe
---
id: nd-empty-option
title: A solicitation with an option of length 0 is discarded
references: RFC 4861 §7.1.1
probe: {device: leaf, feature: Neighbor Solicitations}
steps:
  - perform: send link:{device} solicit=link:{device}
  - name: control
    expect: kind == neighbor_advertisement
    description: a Neighbor Advertisement
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: send link:{device} solicit=link:{device} nd_options=fd00.000000000000
  - never: kind == neighbor_advertisement
    description: no Neighbor Advertisement
    from: device
    for: 100 * slotframe
---
id: nd-other-target
title: A solicitation for another address is discarded
references: RFC 4861 §7.1.1
probe: {device: leaf, feature: Neighbor Solicitations}
steps:
  - perform: send link:{device} solicit=link:{device}
  - name: control
    expect: kind == neighbor_advertisement
    description: a Neighbor Advertisement
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: send link:{device} solicit=fe80::9999
  - never: kind == neighbor_advertisement
    description: no Neighbor Advertisement
    from: device
    for: 100 * slotframe
---
id: nd-multicast-target
title: A solicitation for a multicast address is discarded
references: RFC 4861 §7.1.1
probe: {device: leaf, feature: Neighbor Solicitations}
steps:
  - perform: send link:{device} solicit=link:{device}
  - name: control
    expect: kind == neighbor_advertisement
    description: a Neighbor Advertisement
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: send link:{device} solicit=ff02::1
  - never: kind == neighbor_advertisement
    description: no Neighbor Advertisement
    from: device
    for: 100 * slotframe
