id: security-unsecured
title: An unsecured frame is discarded
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} security=none
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-wrong-key
title: A frame with a wrong key is discarded
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} security=wrong-key
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-wrong-index
title: A frame with an unknown key index is discarded
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} security=wrong-index
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-wrong-nonce
title: A frame with a wrong nonce is discarded
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} security=wrong-nonce
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-broadcast-wrong-key
title: A broadcast with a wrong key is discarded
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send ff02::1 sequence=9
  - perform: send ff02::1 sequence=9
  - perform: send ff02::1 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send ff02::1 security=wrong-key
  - perform: send ff02::1 security=wrong-key
  - perform: send ff02::1 security=wrong-key
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-replayed
title: A frame that was secured for an earlier slot is discarded
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77 security=replayed
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-no-mic
title: A frame without a MIC is discarded
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77 security=no-mic
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-wrong-mic-start
title: A frame with a wrong first byte of the MIC is discarded
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77 security=wrong-mic-start
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-wrong-mic-end
title: A frame with a wrong last byte of the MIC is discarded
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77 security=wrong-mic-end
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-altered-header
title: A frame whose header was altered is discarded
references: IEEE 802.15.4-2015 §9.3.4
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=76 security=altered-header
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-data-with-eb-key
title: A data frame that is secured with the key of EBs is discarded
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77 security=other-key
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-broadcast-unsecured
title: An unsecured broadcast is discarded
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send ff02::1 sequence=9
  - perform: send ff02::1 sequence=9
  - perform: send ff02::1 sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send ff02::1 security=none
  - perform: send ff02::1 security=none
  - perform: send ff02::1 security=none
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-unsecured-to-root
title: A root discards an unsecured frame
references: RFC 8180 §4.6
probe: {device: root, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77 security=none
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-ack-unsecured
title: An ACK that is not secured does not count
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set ack_security=none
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
id: security-eb-unsecured
title: The device does not join through an EB that is not secured
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set eb_security=none
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - never: has(mac.type)
    description: no frame
    from: device
    for: 60s + 2000 * slotframe
---
id: security-ack-wrong-key
title: An ACK with a wrong key does not count
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set ack_security=wrong-key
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
id: security-eb-wrong-key
title: The device does not join through an EB with a wrong key
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set eb_security=wrong-key
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - never: has(mac.type)
    description: no frame
    from: device
    for: 60s + 2000 * slotframe
---
id: security-ack-no-mic
title: An ACK without a MIC does not count
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set ack_security=no-mic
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
id: security-eb-no-mic
title: The device does not join through an EB without a MIC
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set eb_security=no-mic
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - never: has(mac.type)
    description: no frame
    from: device
    for: 60s + 2000 * slotframe
---
id: security-ack-wrong-mic
title: An ACK with a wrong MIC does not count
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set ack_security=wrong-mic-end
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
id: security-eb-wrong-mic
title: The device does not join through an EB with a wrong MIC
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set eb_security=wrong-mic-end
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - never: has(mac.type)
    description: no frame
    from: device
    for: 60s + 2000 * slotframe
---
id: security-not-encrypted
title: A data frame that is not encrypted is discarded
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77 security=not-encrypted
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-altered-payload
title: A frame whose payload was altered is discarded
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77 security=altered-content
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-next-index
title: A frame with the next key index is discarded
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: send link:{device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: send link:{device} seq=77 security=next-index
  - never: kind == echo_reply and icmpv6.sequence != 9
    description: no echo reply
    from: device
    for: 100 * slotframe
---
id: security-ack-other-key
title: An ACK with the key of EBs does not count
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set ack_security=other-key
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
id: security-ack-replayed
title: An ACK that was secured for an earlier slot does not count
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set ack_security=replayed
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
id: security-ack-altered-content
title: An ACK whose time correction was altered does not count
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set ack_security=altered-content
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
id: security-ack-wrong-nonce
title: An ACK with a wrong nonce does not count
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set ack_security=wrong-nonce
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
id: security-eb-other-key
title: The device does not join through an EB with the key of data frames
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set eb_security=other-key
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - never: has(mac.type)
    description: no frame
    from: device
    for: 60s + 2000 * slotframe
---
id: security-eb-altered-content
title: The device does not join through an EB that was altered
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set eb_security=altered-content
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - never: has(mac.type)
    description: no frame
    from: device
    for: 60s + 2000 * slotframe
---
id: security-eb-wrong-index
title: The device does not join through an EB with an unknown key index
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set eb_security=wrong-index
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - never: has(mac.type)
    description: no frame
    from: device
    for: 60s + 2000 * slotframe
---
id: security-eb-wrong-mic-start
title: The device does not join through an EB with a wrong first byte of the MIC
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: set eb_security=wrong-mic-start
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - never: has(mac.type)
    description: no frame
    from: device
    for: 60s + 2000 * slotframe
---
id: security-unsecured-ebs-do-not-synchronise
title: Unsecured EBs do not keep the device in the network
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, recommended: true, feature: sending EBs, needs_keys: true}
steps:
  - name: control
    expect: kind == eb
    description: an EB
    from: device
    within: 60s + 2000 * slotframe
  - perform: set ack=off dio=off eb_security=none
  - wait: 8min + 500 * slotframe
  - never: kind in [eb, keep_alive]
    description: no EB and no keep-alive
    from: device
    for: 2min + 200 * slotframe
---
id: security-wrong-key-ebs-do-not-synchronise
title: EBs with a wrong key do not keep the device in the network
references: IEEE 802.15.4-2015 §9.2.3
probe: {device: leaf, recommended: true, feature: sending EBs, needs_keys: true}
steps:
  - name: control
    expect: kind == eb
    description: an EB
    from: device
    within: 60s + 2000 * slotframe
  - perform: set ack=off dio=off eb_security=wrong-key
  - wait: 8min + 500 * slotframe
  - never: kind in [eb, keep_alive]
    description: no EB and no keep-alive
    from: device
    for: 2min + 200 * slotframe
---
id: security-own-frames
title: The device secures each kind of frame with its key and level
references: RFC 8180 §4.6
probe: {device: leaf, needs_keys: true}
steps:
  - perform: dis
  - expect: kind == dio and mac.dst == 0xffff
    description: an encrypted broadcast
    from: device
    within: 20min
    assert:
      - has(mac.security)
      - mac.security.level >= 5
  - perform: send link:{device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: a secured ACK
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - has(mac.security)
      - mac.security.status == "verified"
    save: ack
  - expect: kind == echo_reply
    description: an encrypted echo reply with the key of the ACK
    from: device
    within: 100 * slotframe
    required: true
    assert:
      - has(mac.security)
      - mac.security.level >= 5
      - mac.security.key_index == ack.mac.security.key_index
