id: ipv6-hop-padding
title: A hop-by-hop header with PadN is accepted
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} hop_options=0104.00000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-hop-option-skip
title: An unknown hop-by-hop option of type 0x1e is skipped
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} hop_options=1e04.00000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-hop-option-discard
title: An unknown hop-by-hop option of type 0x5e discards the packet
references: RFC 8200 §4.2
probe: {device: leaf, recommended: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} hop_options=5e04.00000000
  - never: has(icmpv6.type) and (icmpv6.type < 128 or (kind == echo_reply and icmpv6.sequence != 9))
    description: no echo reply and no error
    from: device
    for: 100 * slotframe
---
id: ipv6-hop-option-report
title: An unknown hop-by-hop option of type 0x9e is reported
references: RFC 8200 §4.2
probe: {device: leaf, recommended: true}
steps:
  - perform: send link:{device} hop_options=9e04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 42
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 42
---
id: ipv6-hop-option-report-unicast
title: An unknown hop-by-hop option of type 0xde is reported
references: RFC 8200 §4.2
probe: {device: leaf, recommended: true}
steps:
  - perform: send link:{device} hop_options=de04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 42
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 42
---
id: ipv6-destination-padding
title: A destination header with PadN is accepted
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:0104.00000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-destination-option-skip
title: An unknown destination option of type 0x1e is skipped
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:1e04.00000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-destination-option-discard
title: An unknown destination option of type 0x5e discards the packet
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} extensions=60:5e04.00000000
  - never: has(icmpv6.type) and (icmpv6.type < 128 or (kind == echo_reply and icmpv6.sequence != 9))
    description: no echo reply and no error
    from: device
    for: 100 * slotframe
---
id: ipv6-destination-option-report
title: An unknown destination option of type 0x9e is reported
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:9e04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 42
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 42
---
id: ipv6-destination-option-report-unicast
title: An unknown destination option of type 0xde is reported
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:de04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 42
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 42
---
id: ipv6-multicast-option-not-reported
title: An option of type 0xde in a multicast packet is not reported
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send ff02::1 sequence=9
  - perform: send ff02::1 sequence=9
  - perform: send ff02::1 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send ff02::1 extensions=60:de04.00000000
  - perform: send ff02::1 extensions=60:de04.00000000
  - perform: send ff02::1 extensions=60:de04.00000000
  - never: has(icmpv6.type) and (icmpv6.type < 128 or (kind == echo_reply and icmpv6.sequence != 9))
    description: no echo reply and no error
    from: device
    for: 100 * slotframe
---
id: ipv6-two-extension-headers
title: Two extension headers are processed in order
references: RFC 8200 §4.1
probe: {device: leaf}
steps:
  - perform: send link:{device} hop_options=0104.00000000 extensions=60:0104.00000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-routing-no-segment-left
title: An unknown routing header without segments left is ignored
references: RFC 8200 §4.4
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=43:fd00.00000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-routing-unknown-type
title: An unknown routing header with segments left is reported
references: RFC 8200 §4.4
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=43:fd01.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 0 and pointer 42
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 0
      - icmpv6.pointer == 42
---
id: ipv6-unknown-next-header
title: An unknown next header is reported
references: RFC 8200 §4
probe: {device: leaf}
steps:
  - perform: send link:{device} protocol=253
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 1 and pointer 6
    from: device
    within: 100 * slotframe
    timeout: warn
    assert:
      - icmpv6.code == 1
      - icmpv6.pointer == 6
---
id: ipv6-no-next-header
title: A packet with No Next Header causes no error
references: RFC 8200 §4.7
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} protocol=59
  - never: has(icmpv6.type) and (icmpv6.type < 128 or (kind == echo_reply and icmpv6.sequence != 9))
    description: no error
    from: device
    for: 100 * slotframe
---
id: ipv6-multicast-source
title: A packet from a multicast address is discarded
references: RFC 4291 §2.7
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} src=ff02::1 iphc=7a03
  - never: has(icmpv6.type) and (icmpv6.type < 128 or (kind == echo_reply and icmpv6.sequence != 9))
    description: no echo reply and no error
    from: device
    for: 100 * slotframe
---
id: ipv6-other-destination
title: A link-local packet for another address is discarded
references: RFC 4291 §2.5.6
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send fe80::9999 via={device}
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-udp-wrong-checksum
title: A UDP datagram with a wrong checksum is discarded
references: RFC 8200 §8.1
probe: {device: leaf, feature: Port Unreachable}
steps:
  - perform: send link:{device} udp=4242 iphc=7a33
  - name: control
    expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    assert: icmpv6.code == 4
  - wait: 2s
  - perform: send link:{device} udp=4242 checksum=wrong
  - never: icmpv6.type == 1
    description: no Port Unreachable
    from: device
    for: 100 * slotframe
---
id: ipv6-udp-zero-checksum
title: A UDP datagram with the checksum 0 is discarded
references: RFC 8200 §8.1
probe: {device: leaf, feature: Port Unreachable}
steps:
  - perform: send link:{device} udp=4242 iphc=7a33
  - name: control
    expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    assert: icmpv6.code == 4
  - wait: 2s
  - perform: send link:{device} udp=4242 checksum=zero
  - never: icmpv6.type == 1
    description: no Port Unreachable
    from: device
    for: 100 * slotframe
---
id: icmpv6-echo-0-bytes
title: An echo request with a data length of 0 gets a reply
references: RFC 4443 §4.1
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=0
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: not has(icmpv6.data) or len(icmpv6.data) == 0
---
id: icmpv6-echo-1-bytes
title: An echo request with a data length of 1 gets a reply
references: RFC 4443 §4.1
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=1
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 1
---
id: icmpv6-echo-61-bytes
title: An echo request with a data length of 61 gets a reply
references: RFC 4443 §4.1
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=61
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 61
---
id: icmpv6-echo-to-leaf
title: A leaf replies to a ping from the address that was asked
references: RFC 4443 §4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: send {device} sequence=4660
  - expect: kind == echo_reply
    description: an echo reply from the global address
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.sequence == 4660
      - not ipv6.src in fe80::/10
      - icmpv6.checksum == "ok"
---
id: icmpv6-echo-to-root
title: A root replies to a ping from the address that was asked
references: RFC 4443 §4.2
probe: {device: root, feature: pings to a root}
steps:
  - perform: send {device} sequence=4660
  - name: control
    expect: kind == echo_reply
    description: an echo reply from the global address
    from: device
    within: 100 * slotframe
    assert:
      - icmpv6.sequence == 4660
      - not ipv6.src in fe80::/10
      - icmpv6.checksum == "ok"
---
id: icmpv6-wrong-checksum
title: An echo request with a wrong checksum is discarded
references: RFC 4443 §2.3
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} checksum=wrong
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: icmpv6-unknown-informational
title: An unknown informational message is discarded
references: RFC 4443 §2.4
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} icmp=c800.00000000
  - never: has(icmpv6.type) and (icmpv6.type < 128 or (kind == echo_reply and icmpv6.sequence != 9))
    description: no error
    from: device
    for: 100 * slotframe
---
id: icmpv6-no-error-for-error
title: An error message causes no error message
references: RFC 4443 §2.4
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:9e04.00000000
  - name: control
    expect: icmpv6.type == 4
    description: Parameter Problem for an echo request
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: send link:{device} icmp=0100.00000000 extensions=60:9e04.00000000
  - never: icmpv6.type == 4
    description: no Parameter Problem
    from: device
    for: 100 * slotframe
---
id: ipv6-hop-limit-exceeded
title: A router reports a packet whose hop limit runs out
references: RFC 4443 §3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} hop_limit=1
    by: child
  - expect: icmpv6.type == 3
    description: Time Exceeded
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 0
---
id: ipv6-hop-limit-not-forwarded
title: A router does not forward a packet whose hop limit runs out
references: RFC 8200 §3
probe: {device: router}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send {peer} via={device} hop_limit=1
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: ipv6-link-local-not-forwarded
title: A router does not forward a packet from a link-local address
references: RFC 4291 §2.5.6
probe: {device: router}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send {peer} via={device} src=link:{child}
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: ipv6-flow-label-forwarded
title: A router keeps the flow label
references: RFC 6437 §2
probe: {device: router}
steps:
  - perform: send {peer} via={device} flow_label=703710
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.flow_label == 703710
---
id: ipv6-destination-option-forwarded
title: A router does not process a destination option
references: RFC 8200 §4
probe: {device: router}
steps:
  - perform: send {peer} via={device} extensions=60:5e04.00000000
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: 60 in ipv6.extensions
---
id: ipv6-hop-limit-2-forwarded
title: A router decrements the hop limit 2
references: RFC 8200 §3
probe: {device: router}
steps:
  - perform: send {peer} via={device} hop_limit=2
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.hop_limit == 1
---
id: ipv6-hop-limit-17-forwarded
title: A router decrements the hop limit 17
references: RFC 8200 §3
probe: {device: router}
steps:
  - perform: send {peer} via={device} hop_limit=17
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.hop_limit == 16
---
id: ipv6-hop-limit-255-forwarded
title: A router decrements the hop limit 255
references: RFC 8200 §3
probe: {device: router}
steps:
  - perform: send {peer} via={device} hop_limit=255
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.hop_limit == 254
---
id: ipv6-wrong-version
title: A packet with another IP version is discarded
references: RFC 8200 §3
probe: {device: leaf, feature: uncompressed headers}
steps:
  - perform: send link:{device} uncompressed=true sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} uncompressed=true patch=1:40
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-payload-length-too-large
title: A packet that is shorter than its Payload Length is discarded
references: RFC 8200 §3
probe: {device: leaf, feature: uncompressed headers}
steps:
  - perform: send link:{device} uncompressed=true sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} uncompressed=true bytes=0 patch=5:0010
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-multicast-option-reported
title: An option of type 0x9e in a multicast packet is reported
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send ff02::1 extensions=60:9e04.00000000
  - perform: send ff02::1 extensions=60:9e04.00000000
  - perform: send ff02::1 extensions=60:9e04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 42
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 42
---
id: icmpv6-no-error-for-multicast
title: A multicast packet causes no other error
references: RFC 4443 §2.4
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=43:fd01.00000000
  - name: control
    expect: icmpv6.type == 4
    description: Parameter Problem for a unicast packet
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: send ff02::1 extensions=43:fd01.00000000
  - perform: send ff02::1 extensions=43:fd01.00000000
  - perform: send ff02::1 extensions=43:fd01.00000000
  - never: icmpv6.type == 4
    description: no Parameter Problem
    from: device
    for: 100 * slotframe
---
id: ipv6-traffic-class-forwarded
title: A router keeps the ECN field
references: RFC 3168 §5
probe: {device: router}
steps:
  - perform: send {peer} via={device} traffic_class=185
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.traffic_class & 3 == 1
---
id: ipv6-hop-pad1
title: Pad1 in a hop-by-hop header is skipped
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} hop_options=00.1e02abcd.00
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-hop-pad1-and-padn
title: Pad1 before PadN in a hop-by-hop header is skipped
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} hop_options=00.0103.000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-hop-second-option
title: An unknown hop-by-hop option after others is reported at its offset
references: RFC 8200 §4.2
probe: {device: leaf, recommended: true}
steps:
  - perform: send link:{device} hop_options=1e06.010203040506.9e04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 50
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 50
---
id: ipv6-destination-pad1
title: Pad1 in a destination header is skipped
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:00.1e02abcd.00
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-destination-pad1-and-padn
title: Pad1 before PadN in a destination header is skipped
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:00.0103.000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-destination-second-option
title: An unknown destination option after others is reported at its offset
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:1e06.010203040506.9e04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 50
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 50
---
id: ipv6-option-in-second-header
title: An option in a second extension header is reported at its offset
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} hop_options=1e04.00000000 extensions=60:9e04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 50
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 50
---
id: ipv6-hop-header-not-first
title: A packet with a hop-by-hop header after another header is not delivered
references: RFC 8200 §4.1
probe: {device: leaf, recommended: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} extensions=60:0104.00000000/0:0104.00000000
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-hop-limit-0-delivered
title: The destination accepts the hop limit 0
references: RFC 8200 §3
probe: {device: leaf, recommended: true}
steps:
  - perform: send link:{device} hop_limit=0
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-other-group
title: A packet for a multicast group that the device has not joined is ignored
references: RFC 4291 §2.7
probe: {device: leaf}
steps:
  - perform: send ff02::1 sequence=9
  - perform: send ff02::1 sequence=9
  - perform: send ff02::1 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send ff02::77
  - perform: send ff02::77
  - perform: send ff02::77
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-all-routers
title: A router receives packets for all routers
references: RFC 4291 §2.8
probe: {device: router, recommended: true}
steps:
  - perform: send ff02::2
  - perform: send ff02::2
  - perform: send ff02::2
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: icmpv6-echo-to-all-nodes
title: A multicast ping gets a reply from a unicast address
references: RFC 4443 §4.2
probe: {device: leaf, recommended: true}
steps:
  - perform: send ff02::1
  - perform: send ff02::1
  - perform: send ff02::1
  - expect: kind == echo_reply
    description: an echo reply from a unicast address
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - not ipv6.src in ff00::/8
      - icmpv6.checksum == "ok"
---
id: icmpv6-port-unreachable
title: A datagram for a closed port is reported with the invoking packet
references: RFC 4443 §3.1
probe: {device: leaf}
steps:
  - perform: send link:{device} udp=4242 bytes=20
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    timeout: warn
    assert:
      - icmpv6.code == 4
      - ipv6.payload_length == 76
      - icmpv6.checksum == "ok"
---
id: icmpv6-error-within-mtu
title: The error for a large packet quotes it within 1280 bytes
references: RFC 4443 §2.4
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:1e04.00000000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} extensions=60:9e04.00000000 bytes=1000
  - expect: icmpv6.type == 4
    description: Parameter Problem
    from: device
    within: 400 * slotframe
    required: true
    assert:
      - ipv6.payload_length >= 1000
      - ipv6.payload_length <= 1240
      - icmpv6.checksum == "ok"
---
id: icmpv6-error-from-address-asked
title: An error comes from the address of the invoking packet
references: RFC 4443 §2.2
requires: tsch
probe: {device: leaf, feature: Port Unreachable}
steps:
  - perform: send {device} udp=4242
  - name: control
    expect: icmpv6.type == 1
    description: Port Unreachable from the global address
    from: device
    within: 100 * slotframe
    assert: not ipv6.src in fe80::/10
---
id: icmpv6-no-error-for-highest-error-type
title: An error message of type 127 causes no error message
references: RFC 4443 §2.4
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:9e04.00000000
  - name: control
    expect: icmpv6.type == 4
    description: Parameter Problem for an echo request
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: send link:{device} icmp=7f00.00000000 extensions=60:9e04.00000000
  - never: icmpv6.type == 4
    description: no Parameter Problem
    from: device
    for: 100 * slotframe
---
id: icmpv6-no-error-for-multicast-udp
title: A multicast datagram for a closed port causes no error
references: RFC 4443 §2.4
probe: {device: leaf, feature: Port Unreachable}
steps:
  - perform: send link:{device} udp=4242 iphc=7a33
  - name: control
    expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    assert: icmpv6.code == 4
  - wait: 2s
  - perform: send ff02::1 udp=4242
  - perform: send ff02::1 udp=4242
  - perform: send ff02::1 udp=4242
  - never: icmpv6.type == 1
    description: no Port Unreachable
    from: device
    for: 100 * slotframe
---
id: icmpv6-no-error-for-unspecified
title: A packet from the unspecified address causes no error
references: RFC 4443 §2.4
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:9e04.00000000
  - name: control
    expect: icmpv6.type == 4
    description: Parameter Problem for a valid source
    from: device
    within: 100 * slotframe
  - wait: 2s
  - perform: "send link:{device} src=:: iphc=7a03 extensions=60:9e04.00000000"
  - never: icmpv6.type == 4
    description: no Parameter Problem
    from: device
    for: 100 * slotframe
---
id: icmpv6-reply-not-answered
title: An echo reply is not answered
references: RFC 4443 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} icmp=8100.00010005
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-unspecified-source-not-forwarded
title: A router does not forward a packet from the unspecified address
references: RFC 4291 §2.5
probe: {device: router}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: "send {peer} via={device} src=:: iphc=7a00"
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: ipv6-multicast-source-not-forwarded
title: A router does not forward a packet from a multicast address
references: RFC 4291 §2.7
probe: {device: router}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send {peer} via={device} src=ff05::1 iphc=7a00
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: ipv6-link-local-destination-not-forwarded
title: A router does not forward a packet for a link-local address
references: RFC 4291 §2.5
probe: {device: router}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send link:{peer} src={child} via={device}
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: ipv6-loopback-not-forwarded
title: A router does not forward a packet for the loopback address
references: RFC 4291 §2.5
probe: {device: router}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send ::1 via={device} iphc=7a00
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: ipv6-link-multicast-not-forwarded
title: A router does not forward a packet for a link-local multicast group
references: RFC 4291 §2.7
probe: {device: router}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send ff02::77 src={child} via={device}
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: ipv6-hop-limit-0-not-forwarded
title: A router does not forward a packet with the hop limit 0
references: RFC 8200 §3
probe: {device: router}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send {peer} via={device} hop_limit=0
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: ipv6-hop-option-forwarded
title: A router keeps an unknown hop-by-hop option that it skips
references: RFC 8200 §4.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} lorh=false hop_options=1e06.010203040506
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - 0 in ipv6.extensions
      - icmpv6.checksum == "ok"
---
id: ipv6-hop-option-not-forwarded
title: A router discards a packet with an unknown hop-by-hop option of type 0x5e
references: RFC 8200 §4.2
probe: {device: router, recommended: true}
steps:
  - perform: send {peer} via={device} lorh=false sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send {peer} via={device} lorh=false hop_options=5e06.010203040506
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: ipv6-unknown-protocol-forwarded
title: A router forwards an unknown upper layer
references: RFC 8200 §4
probe: {device: router, recommended: true}
steps:
  - perform: send {peer} via={device} protocol=253
    by: child
  - expect: ipv6.protocol == 253
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.hop_limit == 63
---
id: ipv6-version-7
title: A packet with the IP version 7 is discarded
references: RFC 8200 §3
probe: {device: leaf, feature: uncompressed headers}
steps:
  - perform: send link:{device} uncompressed=true sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} uncompressed=true patch=1:70
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-option-too-long
title: A packet with an option that exceeds its header is not delivered
references: RFC 8200 §4.2
probe: {device: leaf, recommended: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} extensions=60:1e20.00000000
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-header-too-long
title: A packet with an extension header that exceeds it is not delivered
references: RFC 8200 §4
probe: {device: leaf, feature: uncompressed headers}
steps:
  - perform: send link:{device} uncompressed=true sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} uncompressed=true extensions=60:1e04.00000000 patch=42:20
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-two-hop-headers
title: A packet with two hop-by-hop headers is not delivered
references: RFC 8200 §4.1
probe: {device: leaf, recommended: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} hop_options=1e04.00000000 extensions=0:1e04.00000000
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-long-extension-header
title: An extension header of 40 bytes is skipped
references: RFC 8200 §4.6
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:1e24.9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e9e
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-long-padding
title: The content of PadN is not read as an option
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:0102.0000.1e08.5e5e5e5e5e5e5e5e
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-options-around-routing
title: Destination options before and after a routing header are processed
references: RFC 8200 §4.1
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:1e04.00000000/43:fd00.00000000/60:1e04.00000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-option-after-routing
title: An option after a routing header is reported at its offset
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=43:fd00.00000000/60:9e04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 50
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 50
---
id: ipv6-routing-segments-not-delivered
title: A packet with an unknown routing header and segments left is not delivered
references: RFC 8200 §4.4
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} extensions=43:fd01.00000000
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-discard-option-with-change-flag
title: An unknown option of type 0x7e discards the packet
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} extensions=60:7e04.00000000
  - never: has(icmpv6.type) and (icmpv6.type < 128 or (kind == echo_reply and icmpv6.sequence != 9))
    description: no echo reply and no error
    from: device
    for: 100 * slotframe
---
id: ipv6-skip-option-with-change-flag
title: An unknown option of type 0x3e is skipped
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:3e04.00000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: ipv6-reported-option-not-delivered
title: A packet with an option of type 0x9e is not delivered
references: RFC 8200 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} extensions=60:9e04.00000000
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-other-global-destination
title: A packet for another address of the prefix is not delivered
references: RFC 4291 §2.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:01 via={device} 
    by: child
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: ipv6-udp-odd-length
title: The checksum of a UDP datagram of odd length is valid
references: RFC 8200 §8.1
probe: {device: leaf, feature: Port Unreachable}
steps:
  - perform: send link:{device} udp=4242 iphc=7a33
  - name: control
    expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    assert: icmpv6.code == 4
  - wait: 2s
  - perform: send link:{device} udp=4242 bytes=17
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 4
---
id: ipv6-udp-after-extension
title: The checksum of a UDP datagram does not cover an extension header
references: RFC 8200 §8.1
probe: {device: leaf, feature: Port Unreachable}
steps:
  - perform: send link:{device} udp=4242 iphc=7a33
  - name: control
    expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    assert: icmpv6.code == 4
  - wait: 2s
  - perform: send link:{device} udp=4242 extensions=60:1e04.01020304
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 4
---
id: ipv6-udp-empty
title: A UDP datagram without data is valid
references: RFC 768
probe: {device: leaf, feature: Port Unreachable}
steps:
  - perform: send link:{device} udp=4242 iphc=7a33
  - name: control
    expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    assert: icmpv6.code == 4
  - wait: 2s
  - perform: send link:{device} udp=4242 bytes=0
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 4
---
id: icmpv6-checksum-carry
title: The checksum of a message with many carries is correct
references: RFC 4443 §2.3
probe: {device: leaf}
steps:
  - perform: send link:{device} icmp=8000.ffffffff.ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.checksum == "ok"
      - icmpv6.identifier == 65535
      - icmpv6.sequence == 65535
      - icmpv6.code == 0
---
id: icmpv6-zero-checksum
title: An echo request with the checksum 0 is discarded
references: RFC 4443 §2.3
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} checksum=zero
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: icmpv6-reply-without-extension
title: The reply to a request with an extension header has its data
references: RFC 4443 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:1e04.00000000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} extensions=60:1e04.01020304 icmp=8000.12345678.c0ffee
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.data == "c0ffee"
      - icmpv6.identifier == 0x1234
      - icmpv6.checksum == "ok"
---
id: icmpv6-reply-hop-limit
title: A reply does not inherit a hop limit of 1
references: RFC 4443 §4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: send {device} hop_limit=1
  - expect: kind == echo_reply
    description: an echo reply with a usable hop limit
    from: device
    within: 100 * slotframe
    required: true
    should: ipv6.hop_limit > 1
---
id: icmpv6-error-for-informational
title: An informational message of type 128 can cause an error
references: RFC 4443 §2.4
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:1e04.00000000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} icmp=c800.00000000 extensions=60:9e04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem with code 2 and pointer 42
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.code == 2
      - icmpv6.pointer == 42
---
id: icmpv6-no-error-for-broadcast-frame
title: A packet in a broadcast frame causes no Port Unreachable
references: RFC 4443 §2.4
probe: {device: leaf, feature: Port Unreachable}
steps:
  - perform: send link:{device} udp=4242 iphc=7a33
  - name: control
    expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    assert: icmpv6.code == 4
  - wait: 2s
  - perform: send link:{device} udp=4242 via=0xffff iphc=7a31
  - perform: send link:{device} udp=4242 via=0xffff iphc=7a31
  - perform: send link:{device} udp=4242 via=0xffff iphc=7a31
  - never: icmpv6.type == 1
    description: no Port Unreachable
    from: device
    for: 100 * slotframe
---
id: icmpv6-time-exceeded-fields
title: Time Exceeded goes to the source, and quotes the packet
references: RFC 4443 §3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} hop_limit=1
    by: child
  - expect: icmpv6.type == 3
    description: Time Exceeded
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - owner(ipv6.dst) == child
      - not ipv6.src in fe80::/10
      - owner(ipv6.src) == device
      - icmpv6.checksum == "ok"
---
id: icmpv6-no-time-exceeded-for-error
title: An error message whose hop limit runs out causes no error
references: RFC 4443 §2.4
probe: {device: router}
steps:
  - perform: send {peer} via={device} hop_limit=1
    by: child
  - name: control
    expect: icmpv6.type == 3
    description: Time Exceeded for an echo request
    from: device
    within: 100 * slotframe
  - wait: 30 * slotframe + 2s
  - perform: send {peer} via={device} hop_limit=1 icmp=0104.00000000 rpi=none
    by: child
  - never: icmpv6.type == 3 and owner(ipv6.src) == device
    description: no error
    from: device
    to: peer
    for: 100 * slotframe
---
id: icmpv6-no-error-for-plain-error
title: An error message without extension headers causes no error
references: RFC 4443 §2.4
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} icmp=6400.00000000
  - never: has(icmpv6.type) and (icmpv6.type < 128 or (kind == echo_reply and icmpv6.sequence != 9))
    description: no error
    from: device
    for: 100 * slotframe
---
id: icmpv6-multicast-error-source
title: The error for a multicast packet has a unicast source
references: RFC 4443 §2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:1e04.00000000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send ff02::1 extensions=60:9e04.00000000
  - perform: send ff02::1 extensions=60:9e04.00000000
  - perform: send ff02::1 extensions=60:9e04.00000000
  - expect: icmpv6.type == 4
    description: Parameter Problem from a unicast address
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - not ipv6.src in ff00::/8
      - icmpv6.checksum == "ok"
