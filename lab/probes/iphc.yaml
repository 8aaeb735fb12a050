id: iphc-tf-0
title: A header with an inline traffic class and flow label is decompressed
references: RFC 6282 §3.2.1
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=6233 traffic_class=185 flow_label=703710
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-tf-1
title: A header with an inline ECN and flow label is decompressed
references: RFC 6282 §3.2.1
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=6a33 traffic_class=1 flow_label=703710
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-tf-2
title: A header with an inline traffic class is decompressed
references: RFC 6282 §3.2.1
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7233 traffic_class=185
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-hlim-0
title: A header with the hop limit 17 is decompressed
references: RFC 6282 §3.1.1
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7833 hop_limit=17
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-hlim-1
title: A header with the hop limit 1 is decompressed
references: RFC 6282 §3.1.1
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7933 hop_limit=1
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-hlim-3
title: A header with the hop limit 255 is decompressed
references: RFC 6282 §3.1.1
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7b33 hop_limit=255
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-sam-0-dam-0
title: "A link-local header is decompressed (source: inline, destination: inline)"
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7a00
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-sam-0-dam-1
title: "A link-local header is decompressed (source: inline, destination: 64-bit)"
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7a01
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-sam-0-dam-3
title: "A link-local header is decompressed (source: inline, destination: elided)"
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7a03
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-sam-1-dam-0
title: "A link-local header is decompressed (source: 64-bit, destination: inline)"
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7a10
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-sam-1-dam-1
title: "A link-local header is decompressed (source: 64-bit, destination: 64-bit)"
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7a11
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-sam-1-dam-3
title: "A link-local header is decompressed (source: 64-bit, destination: elided)"
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7a13
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-sam-3-dam-0
title: "A link-local header is decompressed (source: elided, destination: inline)"
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7a30
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-sam-3-dam-1
title: "A link-local header is decompressed (source: elided, destination: 64-bit)"
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7a31
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-sam-3-dam-3
title: "A link-local header is decompressed (source: elided, destination: elided)"
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7a33
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-global-inline
title: A header with two inline global addresses is decompressed
references: RFC 6282 §3.2.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: send {device} lorh=false sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send {device} iphc=7a00
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-context-elided
title: A header with context 0 and elided addresses is decompressed
references: RFC 6282 §3.2.2
requires: tsch
probe: {device: leaf, feature: context 0}
steps:
  - perform: send {device} iphc=7a55 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to 64-bit addresses with context 0
    from: device
    within: 100 * slotframe
  - perform: send {device} iphc=7a77
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-context-identifier
title: A header with context 0 and a context identifier byte is decompressed
references: RFC 6282 §3.2.2
requires: tsch
probe: {device: leaf, feature: context 0}
steps:
  - perform: send {device} iphc=7a55 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to 64-bit addresses with context 0
    from: device
    within: 100 * slotframe
  - perform: send {device} iphc=7af7
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-context-source-only
title: A header with context 0 and only a compressed source is decompressed
references: RFC 6282 §3.2.2
requires: tsch
probe: {device: leaf, feature: context 0}
steps:
  - perform: send {device} iphc=7a55 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to 64-bit addresses with context 0
    from: device
    within: 100 * slotframe
  - perform: send {device} iphc=7a50
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-context-destination-only
title: A header with context 0 and only a compressed destination is decompressed
references: RFC 6282 §3.2.2
requires: tsch
probe: {device: leaf, feature: context 0}
steps:
  - perform: send {device} iphc=7a55 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to 64-bit addresses with context 0
    from: device
    within: 100 * slotframe
  - perform: send {device} iphc=7a05
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-multicast-128-bits
title: A multicast address of 128 bits is decompressed
references: RFC 6282 §3.2.3
probe: {device: leaf, recommended: true}
steps:
  - perform: send ff02::1 iphc=7a38
  - perform: send ff02::1 iphc=7a38
  - perform: send ff02::1 iphc=7a38
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-multicast-48-bits
title: A multicast address of 48 bits is decompressed
references: RFC 6282 §3.2.3
probe: {device: leaf, recommended: true}
steps:
  - perform: send ff02::1 iphc=7a39
  - perform: send ff02::1 iphc=7a39
  - perform: send ff02::1 iphc=7a39
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-multicast-32-bits
title: A multicast address of 32 bits is decompressed
references: RFC 6282 §3.2.3
probe: {device: leaf, recommended: true}
steps:
  - perform: send ff02::1 iphc=7a3a
  - perform: send ff02::1 iphc=7a3a
  - perform: send ff02::1 iphc=7a3a
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-multicast-8-bits
title: A multicast address of 8 bits is decompressed
references: RFC 6282 §3.2.3
probe: {device: leaf, recommended: true}
steps:
  - perform: send ff02::1 iphc=7a3b
  - perform: send ff02::1 iphc=7a3b
  - perform: send ff02::1 iphc=7a3b
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-udp-ports-0
title: A UDP header with the port mode 0 is decompressed
references: RFC 6282 §4.3.3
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
  - perform: send link:{device} udp=4243 src_port=4242 iphc=7e33 port_mode=0
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 4
---
id: iphc-udp-ports-1
title: A UDP header with the port mode 1 is decompressed
references: RFC 6282 §4.3.3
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
  - perform: send link:{device} udp=61458 src_port=4242 iphc=7e33 port_mode=1
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 4
---
id: iphc-udp-ports-2
title: A UDP header with the port mode 2 is decompressed
references: RFC 6282 §4.3.3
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
  - perform: send link:{device} udp=4243 src_port=61458 iphc=7e33 port_mode=2
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 4
---
id: iphc-udp-ports-3
title: A UDP header with the port mode 3 is decompressed
references: RFC 6282 §4.3.3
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
  - perform: send link:{device} udp=61618 src_port=61617 iphc=7e33 port_mode=3
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 4
---
id: iphc-uncompressed
title: An uncompressed IPv6 header is accepted
references: RFC 4944 §5.1
probe: {device: leaf, feature: uncompressed headers}
steps:
  - perform: send link:{device} uncompressed=true
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    assert: len(icmpv6.data) == 16
---
id: iphc-rpi-6lorh
title: An RPI-6LoRH is accepted
references: RFC 8138 §6.3
requires: tsch
probe: {device: leaf, feature: 6LoRH}
steps:
  - perform: send {device} lorh=true
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    assert: len(icmpv6.data) == 16
---
id: iphc-rpl-option
title: An uncompressed RPL option is accepted
references: RFC 6553 §4
requires: tsch
probe: {device: leaf}
steps:
  - perform: send {device} lorh=false
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-source-of-16-bits
title: A link-local source of 16 bits is decompressed
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} src=fe80::ff:fe00:1234 iphc=7a23
  - expect: (kind == echo_reply and ipv6.dst == fe80::ff:fe00:1234) or nd.target == fe80::ff:fe00:1234
    description: an echo reply to that address, or a solicitation for it
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.checksum == "ok"
---
id: iphc-source-of-64-bits
title: A link-local source of 64 bits that differ from the MAC address is decompressed
references: RFC 6282 §3.2.2
probe: {device: leaf}
steps:
  - perform: send link:{device} src=fe80::1234:5678:9abc:def0 iphc=7a13
  - expect: (kind == echo_reply and ipv6.dst == fe80::1234:5678:9abc:def0) or nd.target == fe80::1234:5678:9abc:def0
    description: an echo reply to that address, or a solicitation for it
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.checksum == "ok"
---
id: iphc-forward-short-destination
title: A router compresses a destination from a short address
references: RFC 6282 §3.2.2
probe: {device: router}
steps:
  - perform: send fd00::ff:fe00:1234 via={device} 
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.dst == fd00::ff:fe00:1234
      - icmpv6.checksum == "ok"
---
id: iphc-forward-short-source
title: A router compresses a source from a short address
references: RFC 6282 §3.2.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} src=fd00::ff:fe00:1234
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.src == fd00::ff:fe00:1234
      - icmpv6.checksum == "ok"
---
id: iphc-forward-nearly-short-destination
title: A router compresses a destination that nearly has the form of a short address
references: RFC 6282 §3.2.2
probe: {device: router}
steps:
  - perform: send fd00::ff:fe01:1234 via={device} 
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.dst == fd00::ff:fe01:1234
      - icmpv6.checksum == "ok"
---
id: iphc-forward-nearly-short-source
title: A router compresses a source that nearly has the form of a short address
references: RFC 6282 §3.2.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} src=fd00::ff:fe01:1234
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.src == fd00::ff:fe01:1234
      - icmpv6.checksum == "ok"
---
id: iphc-forward-other-prefix-destination
title: A router compresses a destination outside the prefix
references: RFC 6282 §3.2.2
probe: {device: router}
steps:
  - perform: send 2001:db8:1:2:3:4:5:6 via={device} 
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.dst == 2001:db8:1:2:3:4:5:6
      - icmpv6.checksum == "ok"
---
id: iphc-forward-other-prefix-source
title: A router compresses a source outside the prefix
references: RFC 6282 §3.2.2
probe: {device: router, recommended: true}
steps:
  - perform: send {peer} via={device} src=2001:db8:1:2:3:4:5:6
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.src == 2001:db8:1:2:3:4:5:6
      - icmpv6.checksum == "ok"
---
id: iphc-forward-nearly-prefix-destination
title: A router compresses a destination that differs from the prefix in its last bit
references: RFC 6282 §3.2.2
probe: {device: router}
steps:
  - perform: send fd00:0:0:1::5 via={device} 
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.dst == fd00:0:0:1::5
      - icmpv6.checksum == "ok"
---
id: iphc-forward-nearly-prefix-source
title: A router compresses a source that differs from the prefix in its last bit
references: RFC 6282 §3.2.2
probe: {device: router, recommended: true}
steps:
  - perform: send {peer} via={device} src=fd00:0:0:1::5
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.src == fd00:0:0:1::5
      - icmpv6.checksum == "ok"
---
id: iphc-context-16-bits
title: Addresses of 16 bits with context 0 are decompressed
references: RFC 6282 §3.2.2
probe: {device: router, feature: context 0}
steps:
  - perform: send {peer} via={device} iphc=7a55 sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    assert: icmpv6.checksum == "ok"
  - perform: send fd00::ff:fe00:5678 src=fd00::ff:fe00:1234 via={device} iphc=7a66
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.src == fd00::ff:fe00:1234
      - ipv6.dst == fd00::ff:fe00:5678
---
id: iphc-forward-ports-inline
title: A router keeps the UDP ports 4242 and 4243
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=4243 src_port=4242
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 4242
      - udp.dst_port == 4243
      - udp.checksum == "ok"
---
id: iphc-forward-ports-short-destination
title: A router keeps the UDP ports 4242 and 61458
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=61458 src_port=4242
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 4242
      - udp.dst_port == 61458
      - udp.checksum == "ok"
---
id: iphc-forward-ports-short-source
title: A router keeps the UDP ports 61458 and 4243
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=4243 src_port=61458
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 61458
      - udp.dst_port == 4243
      - udp.checksum == "ok"
---
id: iphc-forward-ports-both-short
title: A router keeps the UDP ports 61617 and 61630
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=61630 src_port=61617
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 61617
      - udp.dst_port == 61630
      - udp.checksum == "ok"
---
id: iphc-forward-ports-nibble-source
title: A router keeps the UDP ports 61617 and 4243
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=4243 src_port=61617
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 61617
      - udp.dst_port == 4243
      - udp.checksum == "ok"
---
id: iphc-forward-ports-nibble-destination
title: A router keeps the UDP ports 4242 and 61630
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=61630 src_port=4242
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 4242
      - udp.dst_port == 61630
      - udp.checksum == "ok"
---
id: iphc-forward-ports-nibble-and-byte
title: A router keeps the UDP ports 61617 and 61458
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=61458 src_port=61617
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 61617
      - udp.dst_port == 61458
      - udp.checksum == "ok"
---
id: iphc-forward-ports-above-range
title: A router keeps the UDP ports 61696 and 61632
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=61632 src_port=61696
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 61696
      - udp.dst_port == 61632
      - udp.checksum == "ok"
---
id: iphc-forward-dscp
title: A router keeps the traffic class 184 and the flow label 0
references: RFC 6282 §3.2.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} traffic_class=184 flow_label=0
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.traffic_class & 3 == 0
      - ipv6.flow_label == 0
    should: ipv6.traffic_class == 184
---
id: iphc-forward-ecn-and-label
title: A router keeps the traffic class 2 and the flow label 703710
references: RFC 6282 §3.2.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} traffic_class=2 flow_label=703710
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.traffic_class & 3 == 2
      - ipv6.flow_label == 703710
    should: ipv6.traffic_class == 2
---
id: iphc-forward-all-fields
title: A router keeps the traffic class 185 and the flow label 703710
references: RFC 6282 §3.2.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} traffic_class=185 flow_label=703710
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.traffic_class & 3 == 1
      - ipv6.flow_label == 703710
    should: ipv6.traffic_class == 185
---
id: iphc-forward-high-label-bits
title: A router keeps the traffic class 0 and the flow label 983040
references: RFC 6282 §3.2.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} traffic_class=0 flow_label=983040
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.traffic_class & 3 == 0
      - ipv6.flow_label == 983040
    should: ipv6.traffic_class == 0
---
id: iphc-forward-low-label-bits
title: A router keeps the traffic class 0 and the flow label 1
references: RFC 6282 §3.2.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} traffic_class=0 flow_label=1
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.traffic_class & 3 == 0
      - ipv6.flow_label == 1
    should: ipv6.traffic_class == 0
---
id: ipv6-hop-limit-65-forwarded
title: A router decrements the hop limit 65
references: RFC 6282 §3.1.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} hop_limit=65
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.hop_limit == 64
---
id: iphc-nhc-hop
title: A compressed hop-by-hop header is decompressed
references: RFC 6282 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7e33 hop_options=1e04.01020304
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-nhc-destination
title: A compressed destination header is decompressed
references: RFC 6282 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7e33 extensions=60:1e04.01020304
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-nhc-routing
title: A compressed routing header is decompressed
references: RFC 6282 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7e33 extensions=43:fd00.00000000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-nhc-long-header
title: A compressed extension header of 24 bytes is decompressed
references: RFC 6282 §4.2
probe: {device: leaf}
steps:
  - perform: send link:{device} iphc=7e33 extensions=60:1e14.abababababababababababababababababababab
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: iphc-forward-extension-and-udp
title: A router keeps a destination option before UDP
references: RFC 6282 §4.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=4243 extensions=60:1e0c.abababababababababababab
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - 60 in ipv6.extensions
      - udp.checksum == "ok"
---
id: iphc-not-lowpan
title: A frame with the dispatch NALP is discarded
references: RFC 4944 §5.1
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} iphc=7a33 patch=0:3a
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: iphc-unknown-context
title: A header with an unknown context is discarded
references: RFC 6282 §3.1.2
requires: tsch
probe: {device: leaf, feature: context 0}
steps:
  - perform: send {device} iphc=7af7 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send {device} iphc=7af7 patch=2:99
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: iphc-tf-0-forwarded
title: The fields of the mode TF = 0 are decompressed exactly
references: RFC 6282 §3.2.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} lorh=false sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request with an uncompressed RPL option
    from: device
    to: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: send {peer} via={device} iphc=6200 traffic_class=185 flow_label=703710
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.traffic_class & 3 == 1
      - ipv6.flow_label == 703710
    should: ipv6.traffic_class == 185
---
id: iphc-tf-1-forwarded
title: The fields of the mode TF = 1 are decompressed exactly
references: RFC 6282 §3.2.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} lorh=false sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request with an uncompressed RPL option
    from: device
    to: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: send {peer} via={device} iphc=6a00 traffic_class=3 flow_label=703710
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.traffic_class & 3 == 3
      - ipv6.flow_label == 703710
    should: ipv6.traffic_class == 3
---
id: iphc-tf-2-forwarded
title: The fields of the mode TF = 2 are decompressed exactly
references: RFC 6282 §3.2.1
probe: {device: router}
steps:
  - perform: send {peer} via={device} lorh=false sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request with an uncompressed RPL option
    from: device
    to: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: send {peer} via={device} iphc=7200 traffic_class=186 flow_label=0
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.traffic_class & 3 == 2
      - ipv6.flow_label == 0
    should: ipv6.traffic_class == 186
---
id: iphc-udp-ports-0-forwarded
title: The ports of the mode P = 0 are decompressed exactly
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} lorh=false sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request with an uncompressed RPL option
    from: device
    to: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: send {peer} via={device} udp=4243 src_port=4242 iphc=7e00 port_mode=0
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 4242
      - udp.dst_port == 4243
      - udp.length == 24
      - udp.checksum == "ok"
---
id: iphc-udp-ports-1-forwarded
title: The ports of the mode P = 1 are decompressed exactly
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} lorh=false sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request with an uncompressed RPL option
    from: device
    to: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: send {peer} via={device} udp=61458 src_port=4242 iphc=7e00 port_mode=1
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 4242
      - udp.dst_port == 61458
      - udp.length == 24
      - udp.checksum == "ok"
---
id: iphc-udp-ports-2-forwarded
title: The ports of the mode P = 2 are decompressed exactly
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} lorh=false sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request with an uncompressed RPL option
    from: device
    to: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: send {peer} via={device} udp=4243 src_port=61458 iphc=7e00 port_mode=2
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 61458
      - udp.dst_port == 4243
      - udp.length == 24
      - udp.checksum == "ok"
---
id: iphc-udp-ports-3-forwarded
title: The ports of the mode P = 3 are decompressed exactly
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} lorh=false sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request with an uncompressed RPL option
    from: device
    to: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: send {peer} via={device} udp=61630 src_port=61617 iphc=7e00 port_mode=3
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.src_port == 61617
      - udp.dst_port == 61630
      - udp.length == 24
      - udp.checksum == "ok"
---
id: iphc-udp-after-two-headers
title: A compressed UDP header after two compressed extension headers gets its length
references: RFC 6282 §4.3.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} lorh=false sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request with an uncompressed RPL option
    from: device
    to: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: send {peer} via={device} udp=4243 iphc=7e00 extensions=60:1e04.01020304
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - udp.length == 24
      - udp.checksum == "ok"
---
id: iphc-multicast-solicited-node
title: A solicited-node address of 48 bits is decompressed
references: RFC 6282 §3.2.3
probe: {device: leaf, feature: the solicited-node group}
steps:
  - perform: send solicited:{device} iphc=7a39
  - perform: send solicited:{device} iphc=7a39
  - perform: send solicited:{device} iphc=7a39
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    assert: len(icmpv6.data) == 16
---
id: iphc-multicast-scope
title: The scope of a compressed multicast address is kept
references: RFC 6282 §3.2.3
probe: {device: leaf}
steps:
  - perform: send ff02::1 sequence=9 iphc=7a3a
  - perform: send ff02::1 sequence=9 iphc=7a3a
  - perform: send ff02::1 sequence=9 iphc=7a3a
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send ff02::1 iphc=7a3a patch=3:04
  - perform: send ff02::1 iphc=7a3a patch=3:04
  - perform: send ff02::1 iphc=7a3a patch=3:04
  - perform: send ff02::1 iphc=7a39 patch=3:04
  - perform: send ff02::1 iphc=7a39 patch=3:04
  - perform: send ff02::1 iphc=7a39 patch=3:04
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: iphc-forward-own-identifier
title: A router does not elide the identifier of another node
references: RFC 6282 §3.2.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} src=02:00:00:00:00:00:99:01
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - icmpv6.checksum == "ok"
      - owner(ipv6.dst) == peer
---
id: iphc-forward-uncompressed
title: A router forwards a packet that arrived uncompressed
references: RFC 4944 §5.1
probe: {device: router, feature: uncompressed headers}
steps:
  - perform: send {peer} via={device} uncompressed=true
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 100 * slotframe
    assert: icmpv6.checksum == "ok"
