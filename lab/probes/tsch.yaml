id: tsch-network-as-router
title: The device violates no rule as the router of a network
references: RFC 8180
probe: {device: router, includes_setup: true}
steps:
  - wait: 5min
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-network-as-root
title: The device violates no rule as the root of a network
references: RFC 8180
probe: {device: root, includes_setup: true}
steps:
  - wait: 5min
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK
    from: device
    within: 100 * slotframe
    required: true
---
id: tsch-ack-as-leaf
title: An empty frame gets an Enhanced ACK from a leaf
references: RFC 8180 §4.5.3
requires: tsch
probe: {device: leaf}
steps:
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - mac.version == 2
      - has(mac.time_correction_us)
      - not mac.nack
---
id: tsch-ack-as-root
title: An empty frame gets an Enhanced ACK from a root
references: RFC 8180 §4.5.3
probe: {device: root}
steps:
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - mac.version == 2
      - has(mac.time_correction_us)
      - not mac.nack
---
id: tsch-ack-duplicate
title: A retransmission is acknowledged again
references: IEEE 802.15.4-2015 §6.7.4
requires: tsch
probe: {device: leaf}
steps:
  - perform: frame {device} seq=77
  - name: control
    expect: kind == ack and mac.seq == 77
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: a second ACK
    from: device
    within: 100 * slotframe
    required: true
    retransmissions: true
---
id: tsch-correction-late
title: The ACK of a frame that is 400 µs late has that time correction
references: IEEE 802.15.4-2015 §6.5.4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=400
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK with a time correction of -400 µs
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(mac.time_correction_us + 400) <= 150
---
id: tsch-correction-early
title: The ACK of a frame that is 400 µs early has that time correction
references: IEEE 802.15.4-2015 §6.5.4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=-400
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK with a time correction of 400 µs
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(mac.time_correction_us - 400) <= 150
---
id: tsch-guard-time-late
title: A frame that is 900 µs late is within the guard time
references: IEEE 802.15.4-2015 §6.5.4.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=900
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK
    from: device
    within: 100 * slotframe
    required: true
---
id: tsch-guard-time-early
title: A frame that is 900 µs early is within the guard time
references: IEEE 802.15.4-2015 §6.5.4.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=-900
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK
    from: device
    within: 100 * slotframe
    required: true
---
id: tsch-follows-later-slots
title: The device follows a time source whose slots become 1.6 ms later
references: IEEE 802.15.4-2015 §6.5.4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set shift_us=400
  - perform: frame {device}
  - wait: 10s + 20 * slotframe
  - perform: set shift_us=400
  - perform: frame {device}
  - wait: 10s + 20 * slotframe
  - perform: set shift_us=400
  - perform: frame {device}
  - wait: 10s + 20 * slotframe
  - perform: set shift_us=400
  - perform: frame {device}
  - wait: 10s + 20 * slotframe
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-follows-earlier-slots
title: The device follows a time source whose slots become 1.6 ms earlier
references: IEEE 802.15.4-2015 §6.5.4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set shift_us=-400
  - perform: frame {device}
  - wait: 10s + 20 * slotframe
  - perform: set shift_us=-400
  - perform: frame {device}
  - wait: 10s + 20 * slotframe
  - perform: set shift_us=-400
  - perform: frame {device}
  - wait: 10s + 20 * slotframe
  - perform: set shift_us=-400
  - perform: frame {device}
  - wait: 10s + 20 * slotframe
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-retry-without-ack
title: A frame without an ACK is retransmitted
references: RFC 8180 §4.3
requires: tsch
probe: {device: leaf}
steps:
  - perform: set ack=off
  - perform: send link:{device}
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: a retransmission of the echo reply
    from: device
    within: 200 * slotframe
    required: true
    retransmissions: true
  - wait: 300 * slotframe
---
id: tsch-retry-after-wrong-ack
title: An ACK with another sequence number does not count
references: IEEE 802.15.4-2015 §6.7.4.3
requires: tsch
probe: {device: leaf}
steps:
  - perform: set ack=wrong-seq
  - perform: send link:{device}
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: a retransmission of the echo reply
    from: device
    within: 200 * slotframe
    required: true
    retransmissions: true
---
id: tsch-other-pan
title: A frame for another PAN is ignored
references: IEEE 802.15.4-2015 §6.7.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} pan_id=1234 seq=77
  - never: (kind == ack and mac.seq == 77) or (kind == echo_reply and icmpv6.sequence != 9)
    description: no ACK and no echo reply
    from: device
    for: 100 * slotframe
---
id: tsch-other-destination
title: A frame for another node is ignored
references: IEEE 802.15.4-2015 §6.7.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} via=02:00:00:00:00:00:99:99 seq=77
  - never: (kind == ack and mac.seq == 77) or (kind == echo_reply and icmpv6.sequence != 9)
    description: no ACK and no echo reply
    from: device
    for: 100 * slotframe
---
id: tsch-broadcast-pan
title: A frame for the broadcast PAN ID is accepted
references: IEEE 802.15.4-2015 §6.7.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} pan_id=ffff
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-keep-alive
title: Without EBs, the device stays synchronised
references: IEEE 802.15.4-2015 §6.5.4.2
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: set eb=off dio=off
  - wait: 5min
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-rejoin
title: The device joins again after its time source was silent
references: RFC 8180 §6.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set radio=off
  - wait: 5min + 500 * slotframe
  - perform: set radio=on
  - expect: kind == dao
    description: a DAO
    from: device
    within: 2 * (60s + 2000 * slotframe)
    required: true
---
id: tsch-no-eb-without-time-source
title: The device stops its EBs after its time source is lost
references: RFC 8180 §6.3
requires: tsch
probe: {device: leaf, recommended: true, feature: sending EBs}
steps:
  - name: control
    expect: kind == eb
    description: an EB
    from: device
    within: 60s + 2000 * slotframe
  - perform: set radio=off
  - wait: 5min + 500 * slotframe
  - never: kind == eb
    description: no EB
    from: device
    for: 1min + 200 * slotframe
---
id: tsch-learns-slotframe-length
title: The device learns the slotframe length from an EB
references: RFC 8180 §4.1
requires: tsch
probe: {device: leaf, provoked_rules: [msf.slotframe-length], includes_setup: true, profile: {slotframe_length: 17}}
steps:
  - wait: 3min
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-learns-shared-cell
title: The device learns the position of the shared cell from an EB
references: RFC 8180 §4.1
requires: tsch
probe: {device: leaf, provoked_rules: [eb.cell-at-0-0], profile: {shared_cell: [2, 3]}}
steps:
  - wait: 3min
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-learns-timeslot-template
title: The device learns a timeslot template from an EB
references: RFC 8180 §4.4
requires: tsch
probe: {device: leaf, feature: other timeslot templates, includes_setup: true, profile: {timeslot_template: [1800, 128, 4000, 2900, 3600, 4000, 2200, 800, 192, 2400, 4256, 15000]}}
steps:
  - wait: 3min
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-learns-hopping-sequence
title: The device learns a hopping sequence from an EB
references: IEEE 802.15.4-2015 §7.4.4.31
requires: tsch
probe: {device: leaf, feature: other hopping sequences, includes_setup: true, profile: {announce_hopping_sequence: true, hopping_sequence: [26, 15, 11, 20]}}
steps:
  - wait: 3min
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-learns-large-asn
title: The device learns an ASN of 40 bits from an EB
references: IEEE 802.15.4-2015 §7.4.4.2
requires: tsch
probe: {device: leaf, includes_setup: true, profile: {initial_asn: 0x5a87654321}}
steps:
  - wait: 3min
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-asn-carry
title: The ASN counts past 32 bits
references: IEEE 802.15.4-2015 §6.2.6.2
requires: tsch
probe: {device: leaf, includes_setup: true, profile: {initial_asn: 0xffff0000}}
steps:
  - wait: 15min
  - perform: send link:{device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-ack-only-on-request
title: A frame that requests no ACK gets none
references: IEEE 802.15.4-2015 §6.7.4.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: frame {device} seq=77 ack_request=false
  - never: kind == ack and mac.seq == 77
    description: no ACK
    from: device
    for: 100 * slotframe
---
id: tsch-no-ack-for-broadcast
title: A broadcast that requests an ACK gets none
references: IEEE 802.15.4-2015 §6.7.2
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: frame 0xffff seq=77 ack_request=true
  - perform: frame 0xffff seq=77 ack_request=true
  - never: kind == ack and mac.seq == 77
    description: no ACK
    from: device
    for: 100 * slotframe
---
id: tsch-source-pan
title: A broadcast with two PAN IDs is accepted
references: IEEE 802.15.4-2015 §7.2.1.5
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: send ff02::1 pan_id=ffff src_pan_id=1234
  - perform: send ff02::1 pan_id=ffff src_pan_id=1234
  - perform: send ff02::1 pan_id=ffff src_pan_id=1234
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: tsch-broadcast-other-pan
title: A broadcast for another PAN is ignored
references: IEEE 802.15.4-2015 §6.7.2
requires: tsch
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
  - perform: send ff02::1 pan_id=1234
  - perform: send ff02::1 pan_id=1234
  - perform: send ff02::1 pan_id=1234
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: tsch-payload-after-header-ie
title: The payload after a header IE is processed
references: IEEE 802.15.4-2015 §7.4.1
requires: tsch
probe: {device: leaf, feature: header IEs in data frames}
steps:
  - perform: send link:{device} header_ies=0300.aabbcc
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    assert: len(icmpv6.data) == 16
---
id: tsch-frame-synchronises
title: A frame of the time source corrects the clock
references: IEEE 802.15.4-2015 §6.5.4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=400
  - perform: frame {device} seq=75
  - expect: kind == ack and mac.seq == 75
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK without a large time correction
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(mac.time_correction_us) <= 150
---
id: tsch-ack-synchronises-later
title: An ACK of the time source moves the slots 400 µs later
references: IEEE 802.15.4-2015 §6.5.4.2
probe: {device: router}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=400
  - perform: send {peer} via={device}
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK with the correction
    from: peer
    within: 100 * slotframe
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK without a large time correction
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(mac.time_correction_us) <= 150
---
id: tsch-ack-synchronises-earlier
title: An ACK of the time source moves the slots 400 µs earlier
references: IEEE 802.15.4-2015 §6.5.4.2
probe: {device: router}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=-400
  - perform: send {peer} via={device}
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK with the correction
    from: peer
    within: 100 * slotframe
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK without a large time correction
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(mac.time_correction_us) <= 150
---
id: tsch-child-does-not-synchronise
title: A frame of a child does not correct the clock
references: IEEE 802.15.4-2015 §6.5.4
probe: {device: router}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=700; frame {device} seq=75
    by: child
  - expect: kind == ack and mac.seq == 75
    description: an ACK for the child
    from: device
    within: 100 * slotframe
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK without a large time correction
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(mac.time_correction_us) <= 250
---
id: tsch-backoff-grows
title: The back-off window grows with each failure
references: IEEE 802.15.4-2015 §6.2.5.3
requires: tsch
probe: {device: leaf, feature: four attempts in the shared cell}
steps:
  - perform: set ack=off; ping link:{device} 16 40
  - name: control
    expect: kind == echo_reply and attempt() == 4 and slot_offset() == 0
    description: a fourth attempt in the shared cell
    from: device
    within: 400 * slotframe
    retransmissions: true
  - name: third
    expect: kind == echo_reply and attempt() >= 3
    description: a back-off of more than 4 shared cells after a third attempt
    from: device
    retransmissions: true
    within: 400 * slotframe
    required: true
    save: previous
  - first_of:
      - expect: mac.seq == previous.mac.seq and time_us - previous.time_us > 5 * slotframe + slotframe / 2
        from: device
        retransmissions: true
        then: pass
      - {expect: kind == echo_reply, from: device, retransmissions: true, then: third}
    description: the next attempt
    within: 400 * slotframe
    timeout: third
---
id: tsch-join-metric-of-root
title: The EBs of a root have the Join Metric 0
references: RFC 8180 §6.1
probe: {device: root}
steps:
  - expect: kind == eb
    description: an EB
    from: device
    within: 60s + 2000 * slotframe
    required: true
    assert: eb.join_metric == 0
---
id: tsch-join-after-reboot
title: The device joins again after a reboot
references: RFC 8180 §6.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: reboot
    by: device
  - wait: 1s
  - expect: kind == dao
    description: a DAO
    from: device
    within: 60s + 2000 * slotframe
    required: true
---
id: tsch-ack-delay
title: An ACK starts TsTxAckDelay after its frame
references: IEEE 802.15.4-2015 §6.7.4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: frame {device} seq=77
  - expect: mac.seq == 77
    description: the frame
    from: peer
    within: 100 * slotframe
    save: frame
  - expect: kind == ack and mac.seq == 77
    description: an ACK 1000 µs after the end of the frame
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(time_us - frame.time_us - 32us * (len(frame.raw) + 3) - 1000us) <= 100us
---
id: tsch-ack-delay-of-template
title: An ACK uses the TsTxAckDelay of the announced template
references: IEEE 802.15.4-2015 §6.7.4.2
requires: tsch
probe: {device: leaf, feature: other timeslot templates, profile: {timeslot_template: [1800, 128, 4000, 2900, 3600, 4000, 2200, 800, 192, 2400, 4256, 15000]}}
steps:
  - perform: frame {device} seq=77
  - expect: mac.seq == 77
    description: the frame
    from: peer
    within: 100 * slotframe
    save: frame
  - expect: kind == ack and mac.seq == 77
    description: an ACK 4000 µs after the end of the frame
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(time_us - frame.time_us - 32us * (len(frame.raw) + 3) - 4000us) <= 100us
---
id: tsch-transmit-offset
title: A frame starts TsTxOffset after the start of its slot
references: IEEE 802.15.4-2015 §6.5.4.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device}
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == ack
    description: an ACK without a large time correction
    from: peer
    within: 100 * slotframe
    assert: abs(mac.time_correction_us) <= 100
---
id: tsch-longest-frame
title: A frame of 127 bytes is acknowledged
references: IEEE 802.15.4-2015 §11.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: frame {device} seq=77 payload=0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000
  - expect: kind == ack and mac.seq == 77
    description: an ACK
    from: device
    within: 100 * slotframe
    required: true
---
id: tsch-early-ack
title: An ACK that is 150 µs early counts
references: IEEE 802.15.4-2015 §6.7.4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off ack_delay_us=-150
  # A collision can cause one retransmission.
  - perform: send link:{device} sequence=0
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: no retransmission
    from: device
    retransmissions: true
    within: 50 * slotframe
    timeout: pass
  - wait: 100 * slotframe
  - name: again
    perform: send link:{device} sequence=5
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: no retransmission
    from: device
    retransmissions: true
    within: 50 * slotframe
    then: excess
    timeout: pass
  - {name: excess, verdict: fail, description: the device sent these frames}
---
id: tsch-late-ack
title: An ACK that is 150 µs late counts
references: IEEE 802.15.4-2015 §6.7.4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off ack_delay_us=150
  # A collision can cause one retransmission.
  - perform: send link:{device} sequence=0
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: no retransmission
    from: device
    retransmissions: true
    within: 50 * slotframe
    timeout: pass
  - wait: 100 * slotframe
  - name: again
    perform: send link:{device} sequence=5
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: no retransmission
    from: device
    retransmissions: true
    within: 50 * slotframe
    then: excess
    timeout: pass
  - {name: excess, verdict: fail, description: the device sent these frames}
---
id: tsch-ack-with-unknown-ie
title: An ACK with an additional header IE counts
references: IEEE 802.15.4-2015 §7.4.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off ack_ies=0300.aabbcc
  # A collision can cause one retransmission.
  - perform: send link:{device} sequence=0
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: no retransmission
    from: device
    retransmissions: true
    within: 50 * slotframe
    timeout: pass
  - wait: 100 * slotframe
  - name: again
    perform: send link:{device} sequence=5
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: no retransmission
    from: device
    retransmissions: true
    within: 50 * slotframe
    then: excess
    timeout: pass
  - {name: excess, verdict: warn, description: the device sent these frames}
---
id: tsch-retry-after-ack-for-other
title: An ACK for another node does not count
references: IEEE 802.15.4-2015 §6.7.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set ack=wrong-target
  - perform: send link:{device}
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: a retransmission of the echo reply
    from: device
    within: 200 * slotframe
    required: true
    retransmissions: true
---
id: tsch-retry-limit
title: A frame is sent at most four times
references: RFC 8180 §4.3
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: set ack=off
  - perform: send link:{device}
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - never: kind == echo_reply and attempt() > 4
    description: no fifth attempt
    from: device
    retransmissions: true
    for: 600 * slotframe
---
id: tsch-child-ack-does-not-synchronise
title: An ACK of a child does not correct the clock
references: IEEE 802.15.4-2015 §6.5.4
probe: {device: router}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set ack_correction_us=500; send link:{device}
    by: child
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    to: child
    within: 100 * slotframe
  - expect: kind == ack
    description: the ACK with the correction
    from: child
    within: 100 * slotframe
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK without a large time correction
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(mac.time_correction_us) <= 200
---
id: tsch-child-eb-does-not-synchronise
title: A broadcast of a child does not correct the clock
references: IEEE 802.15.4-2015 §6.5.4
probe: {device: router}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=600; frame 0xffff seq=75; frame 0xffff seq=74
    by: child
  - expect: mac.seq == 74
    description: the broadcast
    from: child
    within: 100 * slotframe
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK without a large time correction
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(mac.time_correction_us) <= 200
---
id: tsch-eb-synchronises
title: An EB of the time source corrects the clock
references: IEEE 802.15.4-2015 §6.5.4.2
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=400 eb=on
  - expect: kind == eb
    description: EBs
    from: peer
    within: 60s + 2000 * slotframe
    repeat: 3
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK without a large time correction
    from: device
    within: 100 * slotframe
    required: true
    assert: abs(mac.time_correction_us) <= 200
---
id: tsch-correction-late-limit
title: The ACK of a frame that is 1 ms late has that time correction
references: IEEE 802.15.4-2015 §7.4.2.7
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=1000
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK with that correction
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - abs(mac.time_correction_us + 1000) <= 100
      - not mac.nack
---
id: tsch-correction-early-limit
title: The ACK of a frame that is 1 ms early has that time correction
references: IEEE 802.15.4-2015 §7.4.2.7
requires: tsch
probe: {device: leaf}
steps:
  - perform: set eb=off dio=off
  - perform: frame {device} seq=76
  - name: control
    expect: kind == ack and mac.seq == 76
    description: an ACK
    from: device
    within: 100 * slotframe
  - perform: set shift_us=-1000
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK with that correction
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - abs(mac.time_correction_us - 1000) <= 100
      - not mac.nack
---
id: tsch-same-number-from-two-senders
title: Equal sequence numbers of two senders are not duplicates
references: IEEE 802.15.4-2015 §6.7.2
probe: {device: router}
steps:
  - perform: send link:{device} seq=77 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77
    by: child
  - expect: kind == echo_reply
    description: an echo reply to the second sender
    from: device
    to: child
    within: 100 * slotframe
    required: true
---
id: tsch-other-short-destination
title: A frame for another short address is ignored
references: IEEE 802.15.4-2015 §6.7.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} via=0xfffd seq=77
  - never: (kind == ack and mac.seq == 77) or (kind == echo_reply and icmpv6.sequence != 9)
    description: no ACK and no echo reply
    from: device
    for: 100 * slotframe
---
id: tsch-pan-ff00
title: A frame for the PAN 0xff00 is ignored
references: IEEE 802.15.4-2015 §6.7.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} pan_id=ff00 seq=77
  - never: (kind == ack and mac.seq == 77) or (kind == echo_reply and icmpv6.sequence != 9)
    description: no ACK and no echo reply
    from: device
    for: 100 * slotframe
---
id: tsch-pan-00ff
title: A frame for the PAN 0x00ff is ignored
references: IEEE 802.15.4-2015 §6.7.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} pan_id=00ff seq=77
  - never: (kind == ack and mac.seq == 77) or (kind == echo_reply and icmpv6.sequence != 9)
    description: no ACK and no echo reply
    from: device
    for: 100 * slotframe
---
id: tsch-eb-repeats-schedule
title: The EBs of the device repeat the schedule that it learned
references: RFC 8180 §4.5.2
requires: tsch
probe: {device: leaf, provoked_rules: [msf.slotframe-length], feature: slotframes in EBs, profile: {slotframe_length: 13}}
steps:
  - name: control
    expect: kind == eb and has(eb.slotframes)
    description: an EB with a slotframe
    from: device
    within: 60s + 2000 * slotframe
    assert:
      - eb.slotframes[0].size == 13
      - len(eb.slotframes[0].links) == 1
      - eb.slotframes[0].links[0].options & 7 == 7
---
id: tsch-learns-long-slotframe
title: The device learns a slotframe and a slot offset above 255
references: RFC 8180 §4.1
requires: tsch
probe: {device: leaf, provoked_rules: [msf.slotframe-length, eb.cell-at-0-0], feature: long slotframes, skips_setup: true, profile: {slotframe_length: 263, shared_cell: [258, 1]}}
steps:
  - name: control
    expect: mac.type == "data"
    description: a frame in the announced cell
    from: device
    within: 60s + 2000 * slotframe
    assert: slot_offset() == 258
---
id: tsch-join-metric-is-dag-rank
title: The Join Metric is the DAGRank minus 1
references: RFC 8180 §6.1
requires: tsch
probe: {device: leaf, feature: sending EBs}
steps:
  - name: control
    expect: kind == eb
    description: an EB
    from: device
    within: 60s + 2000 * slotframe
  - perform: set rank=1536; global-repair
  - wait: 3min + 300 * slotframe
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio and has(rpl.config)
    description: a DIO
    from: device
    within: 5min
    save: dio
  - expect: kind == eb
    description: an EB with that Join Metric
    from: device
    within: 60s + 2000 * slotframe
    required: true
    assert: eb.join_metric == dio.rpl.rank / dio.rpl.config.min_hop_rank_increase - 1
---
id: tsch-backoff-resets
title: The back-off window is reset after a success
references: IEEE 802.15.4-2015 §6.2.5.3
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: set eb=off dio=off ack=second-attempt; ping link:{device} 16 40
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - name: first
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 200 * slotframe
    save: previous
    timeout: pass
  - expect: mac.seq == previous.mac.seq
    description: a second attempt within 20 shared cells
    from: device
    within: 20 * slotframe
    required: true
    retransmissions: true
    then: first
---
id: tsch-retry-after-nack
title: A frame that gets a NACK is retransmitted
references: IEEE 802.15.4-2015 §7.4.2.7
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: set ack=nack
  - perform: send link:{device}
  - name: control
    expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
  - expect: kind == echo_reply and attempt() == 2
    description: a retransmission of the echo reply
    from: device
    within: 200 * slotframe
    required: true
    retransmissions: true
---
id: tsch-eb-with-unknown-ie
title: The device joins through an EB with an unknown payload IE
references: IEEE 802.15.4-2015 §7.4.1
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: set eb_ies=0390.aabbcc
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - expect: kind == dao
    description: a DAO
    from: device
    within: 60s + 2000 * slotframe
    required: true
