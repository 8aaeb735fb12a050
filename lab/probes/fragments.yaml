id: fragments-in-order
title: Three fragments are reassembled
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 140
---
id: fragments-reversed
title: Fragments in reverse order are reassembled
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=2/1/0
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 140
---
id: fragments-last-before-middle
title: Fragments whose last one precedes the second are reassembled
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/2/1
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 140
---
id: fragments-first-repeated
title: Fragments whose first one is repeated are reassembled
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/0/1/2
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 140
---
id: fragments-middle-repeated
title: Fragments whose second one is repeated are reassembled
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/1/1/2
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 140
---
id: fragments-small
title: Fragments of 8 bytes are reassembled
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=48 frame_bytes=15
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 48
---
id: fragments-minimum-mtu
title: A packet of 1280 bytes is reassembled
references: RFC 4944 §4
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=1232
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 400 * slotframe
    required: true
    assert: len(icmpv6.data) == 1232
---
id: fragments-after-incomplete
title: A datagram is reassembled after an incomplete one has expired
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 fragments=0/1
  - wait: 61s
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 140
---
id: fragments-middle-missing
title: A datagram without its second fragment is not delivered
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/2
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: fragments-repeated-for-missing
title: A repeated fragment does not replace a missing one
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/1/1
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: fragments-other-tag
title: Fragments with different tags are not combined
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/1
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4661 fragments=2
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: fragments-timeout
title: Fragments are discarded after 60 s
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/1
  - wait: 65s + 50 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=2
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: fragments-forwarded
title: A router forwards a fragmented packet
references: RFC 4944 §5.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} bytes=300
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 300 * slotframe
    required: true
    assert:
      - len(icmpv6.data) == 300
      - icmpv6.checksum == "ok"
---
id: fragments-large
title: A packet of 1048 bytes is reassembled
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=1000
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 400 * slotframe
    required: true
    assert: len(icmpv6.data) == 1000
---
id: fragments-every-length
title: Echo requests of 60 to 200 bytes get their replies
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=59
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    let: {length: len(icmpv6.data) + 1}
  - name: next
    perform: send link:{device} bytes={length} sequence={length}
  - first_of:
      - {expect: kind == echo_reply and icmpv6.sequence == 200, from: device, then: pass}
      - expect: kind == echo_reply and icmpv6.sequence == length
        from: device
        assert: [len(icmpv6.data) == length, icmpv6.checksum == "ok"]
        let: {length: length + 1}
        then: next
    description: an echo reply of {length} bytes
    within: 200 * slotframe
    required: true
---
id: fragments-new-tag
title: Each fragmented reply has a new tag
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=200
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    assert: len(icmpv6.data) == 200
    save: first
  - perform: send link:{device} bytes=200 sequence=2
  - expect: kind == echo_reply
    description: an echo reply with another tag
    from: device
    within: 100 * slotframe
    required: true
    assert: lowpan.fragment.tag != first.lowpan.fragment.tag
---
id: fragments-other-tag-high-byte
title: Fragments whose tags differ in the high byte are not combined
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/1
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4916 fragments=2
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: fragments-other-sender
title: Fragments of different senders are not combined
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/1
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=2 mac_src=02:00:00:00:00:00:99:99 ack_request=false
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=2 mac_src=02:00:00:00:00:00:99:99 ack_request=false
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: fragments-first-missing
title: A datagram without its first fragment is not delivered
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=1/2
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: fragments-last-missing
title: A datagram without its last fragment is not delivered
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/1
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: fragments-interleaved
title: Two interleaved datagrams are reassembled
references: RFC 4944 §5.3
probe: {device: leaf, feature: two reassembly buffers}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0; send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9 fragments=0/1/2; send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=1/2
  - name: control
    expect: kind == echo_reply and icmpv6.sequence == 9
    description: the reply to the inner datagram
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and icmpv6.sequence == 1000
    description: the reply to the outer datagram
    from: device
    within: 100 * slotframe
    timeout: warn
---
id: fragments-after-many
title: A datagram is reassembled after several complete ones
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=300 sequence=1
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 200 * slotframe
    assert: len(icmpv6.data) == 300
  - perform: send link:{device} bytes=300 sequence=2
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 200 * slotframe
    required: true
    assert: len(icmpv6.data) == 300
  - perform: send link:{device} bytes=300 sequence=3
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 200 * slotframe
    required: true
    assert: len(icmpv6.data) == 300
  - perform: send link:{device} bytes=300 sequence=4
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 200 * slotframe
    required: true
    assert: len(icmpv6.data) == 300
  - perform: send link:{device} bytes=300 sequence=5
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 200 * slotframe
    required: true
    assert: len(icmpv6.data) == 300
  - perform: send link:{device} bytes=300 sequence=6
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 200 * slotframe
    required: true
    assert: len(icmpv6.data) == 300
---
id: fragments-uncompressed
title: Fragments of an uncompressed packet are reassembled
references: RFC 4944 §5.3
probe: {device: leaf, feature: uncompressed headers}
steps:
  - perform: send link:{device} uncompressed=true sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} uncompressed=true bytes=140
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 140
---
id: fragments-udp-forwarded
title: A router forwards a fragmented UDP datagram
references: RFC 6282 §2
probe: {device: router}
steps:
  - perform: send {peer} via={device} udp=4243 bytes=300
    by: child
  - expect: has(udp)
    description: the forwarded packet
    from: device
    to: peer
    within: 300 * slotframe
    required: true
    assert:
      - udp.length == 308
      - udp.checksum == "ok"
---
id: fragments-udp
title: Fragments with a compressed UDP header are reassembled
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
  - perform: send link:{device} udp=4242 bytes=200 iphc=7e33
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 4
---
id: fragments-udp-after-extension
title: Fragments with compressed hop-by-hop and UDP headers are reassembled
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
  - perform: send link:{device} udp=4242 bytes=200 iphc=7e33 hop_options=1e04.01020304
  - expect: icmpv6.type == 1
    description: Port Unreachable
    from: device
    within: 100 * slotframe
    required: true
    assert: icmpv6.code == 4
---
id: fragments-with-extension
title: Fragments with a compressed extension header are reassembled
references: RFC 6282 §2
probe: {device: leaf}
steps:
  - perform: send link:{device} extensions=60:1e04.00000000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=200 iphc=7e33 extensions=60:1e04.01020304
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 200
---
id: fragments-other-size
title: Fragments with different datagram sizes are not combined
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/1
  - perform: send link:{device} bytes=148 frame_bytes=70 tag=4660 fragments=2
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: fragments-after-several-incomplete
title: A large datagram is reassembled after several incomplete ones have expired
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=500 tag=1 fragments=0/1/2/3
  - wait: 65s
  - perform: send link:{device} bytes=500 tag=2 fragments=0/1/2/3
  - wait: 65s
  - perform: send link:{device} bytes=500 tag=3 fragments=0/1/2/3
  - wait: 65s
  - perform: send link:{device} bytes=500 tag=4 fragments=0/1/2/3
  - wait: 65s
  - perform: send link:{device} bytes=800
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 400 * slotframe
    required: true
    assert: len(icmpv6.data) == 800
---
id: fragments-same-tag-again
title: A tag can be used again after its datagram is complete
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: send link:{device} bytes=150 frame_bytes=70 tag=4660
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 150
---
id: fragments-tag-limits
title: The tags 0 and 65535 are valid
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=0
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 140
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=65535 sequence=2
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 140
---
id: fragments-broadcast
title: Broadcast fragments are reassembled
references: RFC 4944 §5.3
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: set eb=off dio=off
  - perform: send ff02::1 bytes=120; send ff02::1 bytes=120; send ff02::1 bytes=120
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 120
---
id: fragments-large-forwarded
title: A router fragments a packet of 1000 bytes
references: RFC 4944 §5.3
probe: {device: router}
steps:
  - perform: send {peer} via={device} bytes=1000
    by: child
  - expect: kind == echo_request
    description: the forwarded packet
    from: device
    to: peer
    within: 600 * slotframe
    required: true
    assert:
      - len(icmpv6.data) == 1000
      - icmpv6.checksum == "ok"
---
id: fragments-first-repeated-late
title: A datagram whose first fragment is repeated after the second is not corrupted
references: RFC 4944 §5.3
probe: {device: leaf}
steps:
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4000 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} bytes=140 frame_bytes=70 tag=4660 fragments=0/1/0
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
