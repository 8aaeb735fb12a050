id: rpl-unicast-dis-to-leaf
title: A leaf answers a unicast DIS
references: RFC 6550 §8.3
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio
    description: a unicast DIO with a DODAG Configuration option
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: has(rpl.config)
---
id: rpl-multicast-dis-to-leaf
title: A multicast DIS resets the Trickle timer of a leaf
references: RFC 6550 §8.3
requires: tsch
probe: {device: leaf, feature: multicast DIOs}
steps:
  - name: control
    expect: kind == dio and mac.dst == 0xffff
    description: a multicast DIO
    from: device
    within: 20min
  - wait: 10min
  - perform: dis
  - perform: dis
  - expect: kind == dio and mac.dst == 0xffff
    description: two multicast DIOs
    from: device
    within: 20s + 50 * slotframe
    required: true
    repeat: 2
---
id: rpl-unicast-dis-to-root
title: A root answers a unicast DIS
references: RFC 6550 §8.3
probe: {device: root}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio
    description: a unicast DIO with a DODAG Configuration option
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: has(rpl.config)
---
id: rpl-multicast-dis-to-root
title: A multicast DIS resets the Trickle timer of a root
references: RFC 6550 §8.3
probe: {device: root, feature: multicast DIOs}
steps:
  - name: control
    expect: kind == dio and mac.dst == 0xffff
    description: a multicast DIO
    from: device
    within: 20min
  - wait: 10min
  - perform: dis
  - perform: dis
  - expect: kind == dio and mac.dst == 0xffff
    description: two multicast DIOs
    from: device
    within: 20s + 50 * slotframe
    required: true
    repeat: 2
---
id: rpl-dis-with-pad1
title: A DIS with Pad1 is answered
references: RFC 6550 §6.7.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - name: control
    expect: kind == dio
    description: a unicast DIO with a DODAG Configuration option
    from: device
    to: peer
    within: 100 * slotframe
    assert: has(rpl.config)
  - perform: send link:{device} icmp=9b00.0000.00
  - expect: kind == dio
    description: a unicast DIO with a DODAG Configuration option
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: has(rpl.config)
---
id: rpl-dis-with-padn
title: A DIS with PadN is answered
references: RFC 6550 §6.7.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - name: control
    expect: kind == dio
    description: a unicast DIO with a DODAG Configuration option
    from: device
    to: peer
    within: 100 * slotframe
    assert: has(rpl.config)
  - perform: send link:{device} icmp=9b00.0000.01020000
  - expect: kind == dio
    description: a unicast DIO with a DODAG Configuration option
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: has(rpl.config)
---
id: rpl-dis-with-unknown-option
title: A DIS with an unknown option is answered
references: RFC 6550 §6.7.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - name: control
    expect: kind == dio
    description: a unicast DIO with a DODAG Configuration option
    from: device
    to: peer
    within: 100 * slotframe
    assert: has(rpl.config)
  - perform: send link:{device} icmp=9b00.0000.7e02abcd
  - expect: kind == dio
    description: a unicast DIO with a DODAG Configuration option
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: has(rpl.config)
---
id: rpl-dis-for-other-instance
title: A DIS that solicits another instance is ignored
references: RFC 6550 §8.3
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - name: control
    expect: kind == dio
    description: a unicast DIO with a DODAG Configuration option
    from: device
    to: peer
    within: 100 * slotframe
    assert: has(rpl.config)
  # A node may probe its parent with a unicast DIO, so only three reactions in a row are a failure.
  - perform: send link:{device} icmp=9b00.0000.0713.7f40.0000000000000000000000000000000000
  - expect: kind == dio
    description: no unicast DIO
    from: device
    to: peer
    within: 30 * slotframe
    timeout: pass
  - perform: send link:{device} icmp=9b00.0000.0713.7f40.0000000000000000000000000000000000
  - expect: kind == dio
    description: no unicast DIO
    from: device
    to: peer
    within: 30 * slotframe
    timeout: pass
  - perform: send link:{device} icmp=9b00.0000.0713.7f40.0000000000000000000000000000000000
  - never: kind == dio
    description: no unicast DIO
    from: device
    to: peer
    for: 30 * slotframe
---
id: rpl-global-repair
title: The device joins a new DODAG version
references: RFC 6550 §8.2.2.1
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: global-repair
  - expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
    required: true
---
id: rpl-dio-with-pad1
title: A DIO with Pad1 is processed
references: RFC 6550 §6.7.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
  - perform: set dio_options=00
  - perform: global-repair
  - expect: kind == dio and rpl.version == 242
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
    required: true
---
id: rpl-dio-with-padn
title: A DIO with PadN is processed
references: RFC 6550 §6.7.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
  - perform: set dio_options=01020000
  - perform: global-repair
  - expect: kind == dio and rpl.version == 242
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
    required: true
---
id: rpl-dio-with-unknown-option
title: A DIO with an unknown option is processed
references: RFC 6550 §6.7.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
  - perform: set dio_options=7e02abcd
  - perform: global-repair
  - expect: kind == dio and rpl.version == 242
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
    required: true
---
id: rpl-configuration-repeated
title: The device repeats the configuration of the root
references: RFC 6550 §6.7.6
requires: tsch
probe: {device: leaf}
steps:
  - perform: set interval_doublings=12 interval_min=10 lifetime=50 lifetime_unit=70
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio and rpl.version == 241 and has(rpl.config)
    description: a DIO with the new configuration
    from: device
    within: 30s + 200 * slotframe
    required: true
    assert:
      - rpl.config.interval_doublings == 12
      - rpl.config.interval_min == 10
      - rpl.config.default_lifetime == 50
      - rpl.config.lifetime_unit == 70
---
id: rpl-dtsn-increment
title: A new DTSN causes a DAO
references: RFC 6550 §9.6
requires: tsch
probe: {device: leaf}
steps:
  - perform: refresh-routes
  - expect: kind == dao
    description: a DAO
    from: device
    within: 30s + 200 * slotframe
    required: true
    assert: owner(rpl.transits[0].parent) == peer
---
id: rpl-dao-repeated
title: A DAO without a DAO-ACK is repeated
references: RFC 6550 §9.3
requires: tsch
probe: {device: leaf, feature: DAO-ACKs}
steps:
  - perform: set dao_ack=off
  - perform: refresh-routes
  - name: control
    expect: kind == dao and rpl.ack_request
    description: a DAO with the K flag
    from: device
    within: 30s + 200 * slotframe
  - expect: kind == dao
    description: another DAO
    from: device
    within: 2min + 200 * slotframe
    timeout: warn
---
id: rpl-dao-before-expiry
title: The route is refreshed within its lifetime
references: RFC 6550 §9.2.1
requires: tsch
probe: {device: leaf, feature: a new default lifetime}
steps:
  - perform: set lifetime=5 lifetime_unit=60
  - perform: global-repair
  - name: control
    expect: kind == dao and rpl.transits[0].path_lifetime == 5
    description: a DAO with the new default lifetime
    from: device
    within: 30s + 200 * slotframe
  - wait: 30s
  - expect: kind == dao
    description: another DAO
    from: device
    within: 270s
    required: true
---
id: rpl-rank-follows-parent
title: The device's rank stays above that of its parent
references: RFC 6550 §8.2.2.4
requires: tsch
probe: {device: leaf}
steps:
  - perform: set rank=1280
  - perform: refresh-routes
  - wait: 30s + 200 * slotframe
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio
    description: a DIO with a higher rank
    from: device
    within: 5min
    required: true
    assert: rpl.rank > 1280
---
id: rpl-poisoned-parent
title: A parent with an infinite rank is given up
references: RFC 6550 §8.2.2.5
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - name: control
    expect: kind == dio
    description: a DIO
    from: device
    within: 5min
  - perform: set rank=65535
  - perform: refresh-routes
  - wait: 30s + 200 * slotframe
  - perform: dis
  - never: kind == dio and rpl.rank < 65535 and owner(rpl.dodag_id) == peer
    description: no DIO with a finite rank
    from: device
    for: 2min
---
id: rpl-forward-upward
title: A router forwards a packet to its parent
references: RFC 6550 §11.2
probe: {device: router}
steps:
  - perform: send {peer} via={device}
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.hop_limit == 63
      - not ipv6.rpi.down
      - not ipv6.rpi.rank_error
      - icmpv6.checksum == "ok"
---
id: rpl-forward-source-route
title: A router follows a source route
references: RFC 6554 §4.2
probe: {device: router}
steps:
  - perform: send {child} route={device}
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: child
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.hop_limit == 63
      - icmpv6.checksum == "ok"
---
id: rpl-rank-error-set
title: A router marks an upward packet from a lower rank
references: RFC 6550 §11.2.2.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} sender_rank=1
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request with the Rank-Error flag
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.rpi.rank_error
---
id: rpl-second-rank-error
title: A router drops a packet with a second rank error
references: RFC 6550 §11.2.2.2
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
  - perform: send {peer} via={device} sender_rank=1 rank_error=true
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: rpl-rank-error-kept
title: A router keeps the Rank-Error flag of a consistent packet
references: RFC 6550 §11.2.2.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} sender_rank=60000 rank_error=true
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.rpi.rank_error
---
id: rpl-sender-rank-updated
title: A router writes its own rank into the RPI
references: RFC 6550 §11.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} sender_rank=60000
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.rpi.sender_rank != 60000
---
id: rpl-other-instance
title: A router discards a packet of an unknown instance
references: RFC 6550 §11.2.2.1
probe: {device: router, recommended: true}
steps:
  - perform: send {peer} via={device} sequence=9
    by: child
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: send {peer} via={device} instance=99
    by: child
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: rpl-multicast-in-source-route
title: A source route with a multicast address is discarded
references: RFC 6554 §4.2
probe: {device: router}
steps:
  - perform: send {child} route={device} lorh=false sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: child
    within: 100 * slotframe
  - perform: send {child} route={device}/ff02::1 lorh=false
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: rpl-dao-ack-wrong-sequence
title: A DAO-ACK with another sequence number does not count
references: RFC 6550 §9.3
requires: tsch
probe: {device: leaf, feature: DAO-ACKs}
steps:
  - perform: set dao_ack=wrong-seq
  - perform: refresh-routes
  - name: control
    expect: kind == dao and rpl.ack_request
    description: a DAO with the K flag
    from: device
    within: 30s + 200 * slotframe
  - expect: kind == dao
    description: another DAO
    from: device
    within: 2min + 200 * slotframe
    timeout: warn
---
id: rpl-dao-sequence-increments
title: A new DAO has a new sequence number
references: RFC 6550 §6.4.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: refresh-routes
  - name: control
    expect: kind == dao
    description: a DAO
    from: device
    within: 30s + 200 * slotframe
    save: first
  - wait: 30s + 200 * slotframe
  - perform: refresh-routes
  - expect: kind == dao
    description: a DAO with a new sequence number
    from: device
    within: 30s + 200 * slotframe
    required: true
    assert: rpl.sequence != first.rpl.sequence
---
id: rpl-trickle-interval-grows
title: In a stable DODAG, the interval between DIOs grows
references: RFC 6206 §4.2
requires: tsch
probe: {device: leaf, recommended: true, feature: multicast DIOs}
steps:
  - name: control
    expect: kind == dio and mac.dst == 0xffff
    description: a multicast DIO
    from: device
    within: 20min
  - wait: 10min
  - expect: kind == dio and mac.dst == 0xffff
    description: fewer than 40 DIOs that are at most 30 s apart
    from: device
    within: 30s
    repeat: 40
    then: excess
    timeout: pass
  - {name: excess, verdict: fail, description: the device sent these frames}
---
id: rpl-other-instance-id
title: The device joins an instance other than 0
references: RFC 6550 §5.1
requires: tsch
probe: {device: leaf, feature: other instances, includes_setup: true, profile: {instance: 43}}
steps:
  - perform: send {device}
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: not has(ipv6.rpi) or ipv6.rpi.instance == 43
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio
    description: a DIO of that instance
    from: device
    within: 5min
    required: true
    assert: rpl.instance == 43
---
id: rpl-min-hop-rank-increase
title: The device uses the MinHopRankIncrease of the root
references: RFC 6550 §3.5.1
requires: tsch
probe: {device: leaf, feature: other values of MinHopRankIncrease, provoked_rules: [rpl.join-metric-current], recommended: true, includes_setup: true, profile: {min_hop_rank_increase: 600}}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio
    description: a DIO with a rank of at least 1200
    from: device
    within: 5min
    required: true
    assert: rpl.rank >= 1200
---
id: rpl-version-after-127
title: DODAG version 0 follows 127
references: RFC 6550 §7.2
requires: tsch
probe: {device: leaf, recommended: true, profile: {initial_version: 127}}
steps:
  - perform: global-repair
  - expect: kind == dio and rpl.version == 0
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
    required: true
---
id: rpl-version-after-255
title: DODAG version 0 follows 255
references: RFC 6550 §7.2
requires: tsch
probe: {device: leaf, recommended: true, profile: {initial_version: 255}}
steps:
  - perform: global-repair
  - expect: kind == dio and rpl.version == 0
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
    required: true
---
id: rpl-older-version
title: The device does not return to an older DODAG version
references: RFC 6550 §8.2.2.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
  - wait: 30s + 200 * slotframe
  - perform: set dio_patch=1:f0; dio; dio link:{device}
  - wait: 10s + 20 * slotframe
  - perform: dis
  - never: kind == dio and rpl.version == 240 and rpl.rank < 65535
    description: no DIO of the older version
    from: device
    for: 2min
---
id: rpl-flags-repeated
title: The device repeats the G flag and the preference
references: RFC 6550 §8.2.3
requires: tsch
probe: {device: leaf}
steps:
  - perform: set grounded=false preference=5
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
  - perform: dis
  - expect: kind == dio
    description: a DIO with these values
    from: device
    within: 5min
    required: true
    assert:
      - not rpl.grounded
      - rpl.preference == 5
---
id: rpl-rank-limits-repeated
title: The device repeats MaxRankIncrease and the redundancy constant
references: RFC 6550 §6.7.6
requires: tsch
probe: {device: leaf}
steps:
  - perform: set max_rank_increase=2345 redundancy=7
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio and rpl.version == 241 and has(rpl.config)
    description: a DIO with the new configuration
    from: device
    within: 30s + 200 * slotframe
    required: true
    assert:
      - rpl.config.max_rank_increase == 2345
      - rpl.config.redundancy == 7
---
id: rpl-max-rank-increase
title: The rank stays within MaxRankIncrease
references: RFC 6550 §8.2.2.4
requires: tsch
probe: {device: leaf}
steps:
  - perform: set max_rank_increase=1024
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
    save: first
  - wait: 30s + 200 * slotframe
  - perform: set rank=4000; refresh-routes
  - never: kind == dio and rpl.rank > first.rpl.rank + 1024 and rpl.rank < 65535
    description: no DIO with a rank above the limit
    from: device
    for: 20s + 50 * slotframe
---
id: rpl-trickle-maximum
title: The Trickle interval stops at its maximum
references: RFC 6206 §4.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set interval_min=13 interval_doublings=2
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
  - wait: 30s + 200 * slotframe
  - perform: set dio=off
  - expect: kind == dio and mac.dst == 0xffff
    description: a multicast DIO
    from: device
    within: 5min
  - expect: kind == dio and mac.dst == 0xffff
    description: multicast DIOs at most 1.5 times 32.8 s apart
    from: device
    within: 50s + 10 * slotframe
    required: true
    repeat: 12
---
id: rpl-trickle-doubles
title: The Trickle interval reaches its maximum
references: RFC 6206 §4.2
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: set interval_min=13 interval_doublings=2
  - perform: global-repair
  - name: control
    expect: kind == dio and rpl.version == 241
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
  - wait: 30s + 200 * slotframe
  - perform: set dio=off
  - expect: kind == dio and mac.dst == 0xffff
    description: a gap of 26 s between multicast DIOs
    from: device
    within: 26s
    repeat: 30
    then: excess
    timeout: pass
  - {name: excess, verdict: fail, description: the device sent these frames}
---
id: rpl-dtsn-passed-on
title: A router increments its DTSN after its parent
references: RFC 6550 §9.6
requires: tsch
probe: {device: leaf}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - name: control
    expect: kind == dio
    description: a DIO
    from: device
    within: 5min
    save: first
  - perform: refresh-routes
  - wait: 30s + 200 * slotframe
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio
    description: a DIO with a new DTSN
    from: device
    within: 5min
    required: true
    assert: rpl.dtsn != first.rpl.dtsn
---
id: rpl-dtsn-wraps
title: DTSN 0 after 255 causes a DAO
references: RFC 6550 §7.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set dtsn=254; refresh-routes
  - name: control
    expect: kind == dao
    description: a DAO
    from: device
    within: 30s + 200 * slotframe
  - wait: 30s + 200 * slotframe
  - perform: refresh-routes
  - expect: kind == dao
    description: a DAO
    from: device
    within: 30s + 200 * slotframe
    required: true
---
id: rpl-dao-after-global-repair
title: A new DODAG version causes a DAO
references: RFC 6550 §9.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: global-repair
  - expect: kind == dao
    description: a DAO
    from: device
    within: 30s + 200 * slotframe
    timeout: warn
---
id: rpl-switch-after-poisoning
title: The device changes its parent when that advertises an infinite rank
references: RFC 6550 §8.2.2.5
probe: {device: multihomed}
steps:
  - perform: set rank=65535; refresh-routes
    by: left
  - wait: 30s + 200 * slotframe
  - perform: refresh-routes
    by: right
  - name: control
    expect: kind == dao and owner(rpl.transits[0].parent) == right
    description: a DAO that names right
    from: device
    to: right
    within: 5min + 500 * slotframe
    save: first
  - wait: 30s + 200 * slotframe
  - perform: set rank=auto; refresh-routes
    by: left
  - wait: 30s + 200 * slotframe
  - perform: set rank=65535; refresh-routes
    by: right
  - expect: kind == dao and owner(rpl.transits[0].parent) == left
    description: a new DAO that names left
    from: device
    to: left
    within: 5min + 500 * slotframe
    required: true
    assert: rpl.sequence != first.rpl.sequence
  - wait: 30s + 200 * slotframe
  - perform: ping {device} 16 3
  - expect: kind == echo_reply
    description: an echo reply through left
    from: device
    to: left
    within: 100 * slotframe
    required: true
  - wait: 3min
---
id: rpl-switch-to-lower-rank
title: The device changes its parent when that gets a much higher rank
references: RFC 8180 §6.4
probe: {device: multihomed, recommended: true}
steps:
  - perform: set rank=65535; refresh-routes
    by: left
  - wait: 30s + 200 * slotframe
  - perform: refresh-routes
    by: right
  - name: control
    expect: kind == dao and owner(rpl.transits[0].parent) == right
    description: a DAO that names right
    from: device
    to: right
    within: 5min + 500 * slotframe
    save: first
  - wait: 30s + 200 * slotframe
  - perform: set rank=auto; refresh-routes
    by: left
  - wait: 30s + 200 * slotframe
  - perform: set rank=2560; refresh-routes
    by: right
  - expect: kind == dao and owner(rpl.transits[0].parent) == left
    description: a DAO that names left
    from: device
    to: left
    within: 5min + 500 * slotframe
    required: true
---
id: rpl-switch-after-silence
title: The device changes its parent when that falls silent
references: RFC 6550 §8.2.1
probe: {device: multihomed, recommended: true}
steps:
  - perform: set rank=65535; refresh-routes
    by: left
  - wait: 30s + 200 * slotframe
  - perform: refresh-routes
    by: right
  - name: control
    expect: kind == dao and owner(rpl.transits[0].parent) == right
    description: a DAO that names right
    from: device
    to: right
    within: 5min + 500 * slotframe
    save: first
  - wait: 30s + 200 * slotframe
  - perform: set rank=auto; refresh-routes
    by: left
  - wait: 30s + 200 * slotframe
  - perform: set radio=off
    by: right
  - expect: kind == dao and owner(rpl.transits[0].parent) == left
    description: a DAO that names left
    from: device
    within: 10min + 2000 * slotframe
    required: true
---
id: rpl-root-source-route
title: A root adds a source route to a packet for a node two hops away
references: RFC 6554 §4.1
probe: {device: root_of_line, includes_setup: true}
steps:
  - perform: send {child} via={device} rpi=up
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - has(ipv6.route)
      - icmpv6.checksum == "ok"
  - expect: kind == echo_reply
    description: the echo reply of that node
    from: child
    within: 100 * slotframe
    required: true
---
id: rpl-root-replies-along-route
title: A root replies to a node two hops away
references: RFC 6550 §9.7
probe: {device: root_of_line, feature: pings to a root}
steps:
  - perform: send {device} sequence=9
  - name: control
    expect: kind == echo_reply
    description: an echo reply to the valid form
    from: device
    within: 100 * slotframe
  - perform: ping {device}
    by: child
  - expect: kind == echo_reply and has(ipv6.route)
    description: an echo reply with a source route
    from: device
    within: 100 * slotframe
    required: true
  - expect: kind == echo_reply
    description: an echo reply that reaches the node
    from: peer
    to: child
    within: 100 * slotframe
    required: true
---
id: rpl-root-dao-ack
title: A root acknowledges a DAO with its sequence number
references: RFC 6550 §6.5
probe: {device: root_of_line, feature: DAO-ACKs}
steps:
  - perform: dao
    by: child
  - name: control
    expect: kind == dao and rpl.ack_request
    description: a DAO with the K flag
    from: child
    within: 100 * slotframe
    save: request
  - expect: kind == dao_ack
    description: a DAO-ACK
    from: device
    within: 100 * slotframe
    timeout: warn
    assert:
      - rpl.sequence == request.rpl.sequence
      - rpl.instance == request.rpl.instance
      - rpl.status < 128
---
id: rpl-root-no-path
title: A No-Path DAO removes a route
references: RFC 6550 §9.7
probe: {device: root_of_line}
steps:
  - perform: send {child} via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set dio=off
  - perform: set lifetime=0; dao
    by: child
  - expect: kind == dao and rpl.transits[0].path_lifetime == 0
    description: the No-Path DAO
    from: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: set radio=off
    by: child
  - wait: 3min
  - perform: send {child} via={device} rpi=up
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: rpl-root-route-expires
title: A route expires after its Path Lifetime
references: RFC 6550 §6.7.8
probe: {device: root_of_line}
steps:
  - perform: dis
  - expect: kind == dio and rpl.config.lifetime_unit == 60
    description: a DIO with the Lifetime Unit 60 s
    from: device
    within: 5min
  - perform: send {child} via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set dio=off
  - perform: set lifetime=2; dao
    by: child
  - expect: kind == dao and rpl.transits[0].path_lifetime == 2
    description: a DAO with a short lifetime
    from: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: set radio=off
    by: child
  - wait: 6min
  - perform: send {child} via={device} rpi=up
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: rpl-root-route-lasts
title: A route lasts for its Path Lifetime
references: RFC 6550 §6.7.8
probe: {device: root_of_line}
steps:
  - perform: dis
  - expect: kind == dio and rpl.config.lifetime_unit == 60
    description: a DIO with the Lifetime Unit 60 s
    from: device
    within: 5min
  - perform: send {child} via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set dio=off
  - perform: set lifetime=10; dao
    by: child
  - expect: kind == dao and rpl.transits[0].path_lifetime == 10
    description: a DAO with a lifetime of 10 units
    from: peer
    within: 100 * slotframe
  - wait: 30 * slotframe
  - perform: set radio=off
    by: child
  - wait: 7min
  - perform: send {child} via={device} rpi=up
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
---
id: rpl-root-keeps-version
title: A root ignores a DIO that claims a lower rank
references: RFC 6550 §8.2.2.2
probe: {device: root}
steps:
  - perform: set rank=1; dio; dio link:{device}
  - wait: 30s + 200 * slotframe
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio
    description: a DIO with the rank of a root
    from: device
    within: 5min
    required: true
    assert: rpl.rank == rpl.config.min_hop_rank_increase
---
id: rpl-source-route-of-three
title: A router advances a longer source route by one
references: RFC 6554 §4.2
probe: {device: router}
steps:
  - perform: send 2001:db8::1234 route={device}/{child}/2001:db8::77 lorh=false
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: child
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.route.segments_left == 2
      - owner(ipv6.route.hops[0]) == device
      - ipv6.route.hops[-1] == 2001:db8::1234
---
id: rpl-source-route-swapped
title: A router records itself in a source route
references: RFC 6554 §4.2
probe: {device: router}
steps:
  - perform: send {child} route={device} lorh=false
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: child
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.route.segments_left == 0
      - owner(ipv6.route.hops[0]) == device
---
id: rpl-source-route-hop-limit
title: A source-routed packet whose hop limit runs out is not forwarded
references: RFC 6554 §4.2
probe: {device: router}
steps:
  - perform: send {child} route={device} sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: child
    within: 100 * slotframe
  - perform: send {child} route={device} hop_limit=1
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: rpl-segments-left-too-large
title: A source route with too many segments left is not followed
references: RFC 6554 §4.2
probe: {device: router}
steps:
  - perform: send {child} route={device} lorh=false sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: child
    within: 100 * slotframe
  - perform: send {device} lorh=false extensions=43:0302.0000.0000.20010db8000000000000000000000001
  - never: icmpv6.sequence == 1000
    description: no forwarded packet and no echo reply
    from: device
    for: 100 * slotframe
---
id: rpl-forward-consistent-rank
title: A router does not mark a consistent packet
references: RFC 6550 §11.2.2.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} sender_rank=60000
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - not ipv6.rpi.rank_error
      - not ipv6.rpi.forwarding_error
      - ipv6.rpi.instance == 0
---
id: rpl-trickle-second-half
title: A DIO is sent in the second half of its interval
references: RFC 6206 §4.2
requires: tsch
probe: {device: leaf, feature: multicast DIOs}
steps:
  - perform: set interval_min=17 interval_doublings=0; set dio=on; global-repair; dio link:{device}; set dio=off
  - expect: kind == dio and rpl.version == 241
    description: the new version
    from: peer
    within: 100 * slotframe
  - never: kind == dio and mac.dst == 0xffff and rpl.version == 241 and rpl.rank < 65535
    description: no multicast DIO in the first half of 131 s
    from: device
    for: 60s
  - name: control
    expect: kind == dio and mac.dst == 0xffff and rpl.version == 241
    description: a multicast DIO
    from: device
    within: 3min
---
id: rpl-trickle-suppression
title: k consistent DIOs suppress that of the device
references: RFC 6206 §4.2
requires: tsch
probe: {device: leaf, recommended: true, feature: multicast DIOs}
steps:
  - perform: set interval_min=17 interval_doublings=0 redundancy=2; set dio=on; global-repair; dio link:{device}; set dio=off
  - name: control
    expect: kind == dio and mac.dst == 0xffff and rpl.version == 241
    description: a multicast DIO in the first interval, which lasts 131 s
    from: device
    within: 140s + 10 * slotframe
  - perform: set dio=on; global-repair; dio link:{device}; set dio=off
  - expect: kind == dio and rpl.version == 242
    description: the next version
    from: peer
    within: 100 * slotframe
  - wait: 20s
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - expect: kind == dio and mac.dst == 0xffff and rpl.version == 242 and rpl.rank < 65535
    description: no multicast DIO in this interval
    from: device
    within: 95s
    timeout: pass
  # A collision can hide a DIO, so only three intervals in a row are a failure.
  - perform: set dio=on; global-repair; dio link:{device}; set dio=off
  - expect: kind == dio and rpl.version == 243
    description: the next version
    from: peer
    within: 100 * slotframe
  - wait: 20s
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - expect: kind == dio and mac.dst == 0xffff and rpl.version == 243 and rpl.rank < 65535
    description: no multicast DIO in this interval
    from: device
    within: 95s
    timeout: pass
  - perform: set dio=on; global-repair; dio link:{device}; set dio=off
  - expect: kind == dio and rpl.version == 244
    description: the next version
    from: peer
    within: 100 * slotframe
  - wait: 20s
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - never: kind == dio and mac.dst == 0xffff and rpl.version == 244 and rpl.rank < 65535
    description: no multicast DIO in this interval
    from: device
    for: 95s
---
id: rpl-trickle-counter-resets
title: Consistent DIOs count only in their interval
references: RFC 6206 §4.2
requires: tsch
probe: {device: leaf, feature: multicast DIOs}
steps:
  - perform: set interval_min=17 interval_doublings=0 redundancy=3; set dio=on; global-repair; dio link:{device}; set dio=off
  - name: control
    expect: kind == dio and mac.dst == 0xffff and rpl.version == 241
    description: a multicast DIO in the first interval, which lasts 131 s
    from: device
    within: 140s + 10 * slotframe
  - perform: set dio=on; global-repair; dio link:{device}; set dio=off
  - expect: kind == dio and rpl.version == 242
    description: the next version
    from: peer
    within: 100 * slotframe
  - wait: 20s
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - expect: kind == dio and mac.dst == 0xffff and rpl.version == 242
    description: a multicast DIO in the next interval
    from: device
    within: 250s
    required: true
---
id: rpl-trickle-below-k
title: Fewer than k consistent DIOs do not suppress that of the device
references: RFC 6206 §4.2
requires: tsch
probe: {device: leaf, feature: multicast DIOs}
steps:
  - perform: set interval_min=17 interval_doublings=0 redundancy=4; set dio=on; global-repair; dio link:{device}; set dio=off
  - name: control
    expect: kind == dio and mac.dst == 0xffff and rpl.version == 241
    description: a multicast DIO in the first interval, which lasts 131 s
    from: device
    within: 140s + 10 * slotframe
  - perform: set dio=on; global-repair; dio link:{device}; set dio=off
  - expect: kind == dio and rpl.version == 242
    description: the next version
    from: peer
    within: 100 * slotframe
  - wait: 20s
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - perform: set dio=on; dio; set dio=off
  - wait: 1s + 3 * slotframe
  - expect: kind == dio and mac.dst == 0xffff and rpl.version == 242
    description: a multicast DIO in this interval
    from: device
    within: 115s
    required: true
---
id: rpl-unicast-dis-keeps-trickle
title: A unicast DIS does not reset the Trickle timer
references: RFC 6550 §8.3
requires: tsch
probe: {device: leaf, recommended: true, feature: multicast DIOs}
steps:
  - name: control
    expect: kind == dio and mac.dst == 0xffff
    description: a multicast DIO
    from: device
    within: 20min
  - wait: 10min
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio and mac.dst == 0xffff
    description: fewer than 3 multicast DIOs
    from: device
    within: 10s + 20 * slotframe
    repeat: 3
    then: excess
    timeout: pass
  - {name: excess, verdict: fail, description: the device sent these frames}
---
id: rpl-new-version-resets-trickle
title: A new DODAG version resets the Trickle timer
references: RFC 6550 §8.3
requires: tsch
probe: {device: leaf, recommended: true, feature: multicast DIOs}
steps:
  - name: control
    expect: kind == dio and mac.dst == 0xffff
    description: a multicast DIO
    from: device
    within: 20min
  - wait: 10min
  - perform: global-repair
  - expect: kind == dio and mac.dst == 0xffff and rpl.version == 241
    description: three multicast DIOs
    from: device
    within: 20s + 50 * slotframe
    required: true
    repeat: 3
---
id: rpl-no-parent-of-older-version
title: A neighbour of an older DODAG version does not become the parent
references: RFC 6550 §8.2.2.1
probe: {device: multihomed}
steps:
  - perform: set rank=65535; refresh-routes
    by: left
  - wait: 30s + 200 * slotframe
  - perform: set rank=1536; refresh-routes
    by: right
  - name: control
    expect: kind == dao and owner(rpl.transits[0].parent) == right
    description: a DAO that names right
    from: device
    to: right
    within: 5min + 500 * slotframe
  - wait: 30s + 200 * slotframe
  - perform: set rank=auto dio_patch=1:ef; refresh-routes
    by: left
  - never: kind == dao and rpl.instance == 0 and owner(rpl.transits[0].parent) == left
    description: no DAO that names left
    from: device
    for: 5min
---
id: rpl-no-parent-of-other-instance
title: A neighbour of another instance does not become the parent
references: RFC 6550 §8.2.2.1
probe: {device: multihomed}
steps:
  - perform: set rank=65535; refresh-routes
    by: left
  - wait: 30s + 200 * slotframe
  - perform: set rank=1536; refresh-routes
    by: right
  - name: control
    expect: kind == dao and owner(rpl.transits[0].parent) == right
    description: a DAO that names right
    from: device
    to: right
    within: 5min + 500 * slotframe
  - wait: 30s + 200 * slotframe
  - perform: set rank=auto dio_patch=0:63; refresh-routes
    by: left
  - never: kind == dao and rpl.instance == 0 and owner(rpl.transits[0].parent) == left
    description: no DAO that names left
    from: device
    for: 5min
---
id: rpl-unknown-mode
title: The device is no router in a DODAG with an unknown mode of operation
references: RFC 6550 §6.3.1
requires: tsch
probe: {device: leaf}
steps:
  - perform: set dio_patch=4:b0
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - name: control
    expect: has(mac.type)
    description: the device synchronises
    from: device
    within: 60s + 2000 * slotframe
  - perform: refresh-routes
  - never: kind == dio and rpl.rank < 65535 and owner(rpl.dodag_id) == peer
    description: no DIO with a finite rank
    from: device
    for: 3min + 300 * slotframe
---
id: rpl-unknown-objective-function
title: The device is no router in a DODAG with an unknown objective function
references: RFC 6550 §8.5
requires: tsch
probe: {device: leaf}
steps:
  - perform: set dio_patch=34:004d
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - name: control
    expect: has(mac.type)
    description: the device synchronises
    from: device
    within: 60s + 2000 * slotframe
  - perform: refresh-routes
  - never: kind == dio and rpl.rank < 65535 and owner(rpl.dodag_id) == peer
    description: no DIO with a finite rank
    from: device
    for: 3min + 300 * slotframe
---
id: rpl-version-jump
title: A DODAG version that is 10 higher is newer
references: RFC 6550 §7.2
requires: tsch
probe: {device: leaf, recommended: true}
steps:
  - perform: set dio_patch=1:fa; refresh-routes
  - expect: kind == dio and rpl.version == 250
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
    required: true
---
id: rpl-version-after-250
title: DODAG version 5 is newer than 250
references: RFC 6550 §7.2
requires: tsch
probe: {device: leaf, recommended: true, profile: {initial_version: 250}}
steps:
  - perform: set dio_patch=1:05; refresh-routes
  - expect: kind == dio and rpl.version == 5
    description: a DIO with the new version
    from: device
    within: 30s + 200 * slotframe
    required: true
---
id: rpl-version-5-before-240
title: DODAG version 5 is older than 240
references: RFC 6550 §7.2
requires: tsch
probe: {device: leaf}
steps:
  - perform: set dio_patch=1:05; refresh-routes
  - never: kind == dio and rpl.version == 5
    description: no DIO of that version
    from: device
    for: 30s + 200 * slotframe
---
id: rpl-version-in-circular-region
title: DODAG version 3 is older than 10
references: RFC 6550 §7.2
requires: tsch
probe: {device: leaf, profile: {initial_version: 10}}
steps:
  - perform: set dio_patch=1:03; refresh-routes
  - never: kind == dio and rpl.version == 3
    description: no DIO of that version
    from: device
    for: 30s + 200 * slotframe
---
id: rpl-dio-fields-repeated
title: A DIO repeats the DODAGID, the mode and the configuration of the root
references: RFC 6550 §8.2.3
requires: tsch
probe: {device: leaf}
steps:
  - perform: dio
  - expect: kind == dio
    description: a DIO of the root
    from: peer
    within: 100 * slotframe
    save: root_dio
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio and has(rpl.config)
    description: a DIO with the same values
    from: device
    within: 5min
    required: true
    assert:
      - rpl.dodag_id == root_dio.rpl.dodag_id
      - rpl.mop == root_dio.rpl.mop
      - rpl.grounded == root_dio.rpl.grounded
      - rpl.preference == root_dio.rpl.preference
      - rpl.instance == root_dio.rpl.instance
      - rpl.version == root_dio.rpl.version
      - rpl.config.ocp == root_dio.rpl.config.ocp
      - rpl.config.min_hop_rank_increase == root_dio.rpl.config.min_hop_rank_increase
      - rpl.config.max_rank_increase == root_dio.rpl.config.max_rank_increase
      - rpl.config.lifetime_unit == root_dio.rpl.config.lifetime_unit
      - rpl.config.default_lifetime == root_dio.rpl.config.default_lifetime
---
id: rpl-prefix-repeated
title: A DIO repeats the prefix of the root
references: RFC 6550 §6.7.10
requires: tsch
probe: {device: leaf, feature: prefixes in DIOs}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - name: control
    expect: kind == dio and has(rpl.prefixes)
    description: a DIO with the prefix
    from: device
    within: 5min
    assert:
      - rpl.prefixes[0].length == 64
      - rpl.prefixes[0].autonomous
      - not rpl.prefixes[0].on_link
      - rpl.prefixes[0].preferred_lifetime <= rpl.prefixes[0].valid_lifetime
      - rpl.prefixes[0].valid_lifetime > 86400
---
id: rpl-no-address-without-flag
title: A prefix without the flag A gives no address
references: RFC 6550 §6.7.10
requires: tsch
probe: {device: leaf}
steps:
  - perform: set dio_patch=43:00
  - wait: 5 * slotframe
  - perform: reboot
    by: device
  - wait: 1s
  - name: control
    expect: has(mac.type)
    description: the device synchronises
    from: device
    within: 60s + 2000 * slotframe
  - perform: refresh-routes
  - never: kind == dao and not ipv6.src in fe80::/10
    description: no DAO from a global address
    from: device
    for: 3min + 300 * slotframe
---
id: rpl-dao-fields
title: A DAO names the address of the device and its parent
references: RFC 6550 §9.4
requires: tsch
probe: {device: leaf}
steps:
  - perform: refresh-routes
  - expect: kind == dao
    description: a DAO with these fields
    from: device
    within: 30s + 200 * slotframe
    required: true
    assert:
      - rpl.instance == 0
      - owner(ipv6.dst) == peer
      - any(target in rpl.targets, target.prefix == ipv6.src and target.length == 128)
      - rpl.transits[0].path_lifetime > 0
      - not rpl.transits[0].external
---
id: rpl-dao-ack-ends-repetition
title: An acknowledged DAO is not repeated
references: RFC 6550 §9.3
requires: tsch
probe: {device: leaf, feature: DAO-ACKs}
steps:
  - perform: refresh-routes
  - name: control
    expect: kind == dao_ack
    description: a DAO-ACK
    from: peer
    within: 30s + 200 * slotframe
  - expect: kind == dao
    description: fewer than 3 further DAOs
    from: device
    within: 1min
    repeat: 3
    then: excess
    timeout: pass
  - {name: excess, verdict: warn, description: the device sent these frames}
---
id: rpl-dao-ack-other-instance
title: A DAO-ACK of another instance does not count
references: RFC 6550 §6.5
requires: tsch
probe: {device: leaf, feature: DAO-ACKs}
steps:
  - perform: set dao_ack=wrong-target; refresh-routes
  - name: control
    expect: kind == dao and rpl.ack_request
    description: a DAO with the K flag
    from: device
    within: 30s + 200 * slotframe
  - expect: kind == dao
    description: another DAO
    from: device
    within: 2min + 200 * slotframe
    timeout: warn
---
id: rpl-own-packet-information
title: The RPI of a packet of the device points upward
references: RFC 6550 §11.2
requires: tsch
probe: {device: leaf, feature: the RPI}
steps:
  - perform: send {device}
  - name: control
    expect: kind == echo_reply and has(ipv6.rpi)
    description: an echo reply with an RPI
    from: device
    within: 100 * slotframe
    assert:
      - not ipv6.rpi.down
      - not ipv6.rpi.rank_error
      - not ipv6.rpi.forwarding_error
      - ipv6.rpi.instance == 0
---
id: rpl-sender-rank-is-own-rank
title: A router writes its rank or its DAGRank into the RPI
references: RFC 6550 §11.2
probe: {device: router}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - name: control
    expect: kind == dio and has(rpl.config)
    description: a DIO
    from: device
    within: 5min
    save: dio
  - perform: send {peer} via={device} sender_rank=60000
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: ipv6.rpi.sender_rank == dio.rpl.rank / dio.rpl.config.min_hop_rank_increase or abs(ipv6.rpi.sender_rank - dio.rpl.rank) <= dio.rpl.config.min_hop_rank_increase
---
id: rpl-sender-rank-high-byte
title: A SenderRank above 255 is consistent
references: RFC 6550 §11.2.2.2
probe: {device: router}
steps:
  - perform: send {peer} via={device} sender_rank=8192
    by: child
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert: not ipv6.rpi.rank_error
---
id: rpl-root-long-route
title: A root lists the routers of a source route in order
references: RFC 6554 §4.1
probe: {device: root}
steps:
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:02 parent=02:00:00:00:00:00:99:01 src=02:00:00:00:00:00:99:02 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:03 parent=02:00:00:00:00:00:99:02 src=02:00:00:00:00:00:99:03 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:03 via={device} rpi=up
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - len(ipv6.route.hops) >= 3 or ipv6.route.form == "6lorh"
      - icmpv6.checksum == "ok"
      - not has(ipv6.route.segments_left) or ipv6.route.segments_left == 3
  - wait: 20 * slotframe
---
id: rpl-root-new-parent
title: A DAO with a new parent changes the route
references: RFC 6550 §9.7
probe: {device: root}
steps:
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:02 parent=02:00:00:00:00:00:99:01 src=02:00:00:00:00:00:99:02 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:03 parent=02:00:00:00:00:00:99:02 src=02:00:00:00:00:00:99:03 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:03 via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:03 parent={peer} src=02:00:00:00:00:00:99:03 dao_ack=false sequence=241
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:03 via={device} rpi=up
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
    assert:
      - not has(ipv6.route.segments_left) or ipv6.route.segments_left == 1
      - len(ipv6.route.hops) <= 2
---
id: rpl-root-no-path-of-old-parent
title: A No-Path DAO for a former parent keeps the route
references: RFC 6550 §9.7
probe: {device: root}
steps:
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:02 parent=02:00:00:00:00:00:99:01 src=02:00:00:00:00:00:99:02 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:03 parent=02:00:00:00:00:00:99:02 src=02:00:00:00:00:00:99:03 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:03 parent={peer} src=02:00:00:00:00:00:99:03 dao_ack=false sequence=241
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:03 via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:03 parent=02:00:00:00:00:00:99:02 src=02:00:00:00:00:00:99:03 dao_ack=false sequence=240 lifetime=0
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - wait: 3min
  - perform: send 02:00:00:00:00:00:99:03 via={device} rpi=up
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
---
id: rpl-root-refreshes-route
title: A repeated DAO extends the lifetime of its route
references: RFC 6550 §9.7
probe: {device: root}
steps:
  - perform: dis
  - expect: kind == dio and rpl.config.lifetime_unit == 60
    description: a DIO with the Lifetime Unit 60 s
    from: device
    within: 5min
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false lifetime=3
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:01 via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - wait: 1min
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false lifetime=10 sequence=241
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - wait: 5min
  - perform: send 02:00:00:00:00:00:99:01 via={device} rpi=up
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
---
id: rpl-root-dao-of-other-instance
title: A root ignores a DAO of another instance
references: RFC 6550 §9.7
probe: {device: root}
steps:
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:01 via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:02 parent={peer} src=02:00:00:00:00:00:99:02 dao_ack=false dao_instance=99
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:02 via={device} rpi=up
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: rpl-root-dao-of-other-dodag
title: A root ignores a DAO of another DODAG
references: RFC 6550 §9.7
probe: {device: root}
steps:
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:01 via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:02 parent={peer} src=02:00:00:00:00:00:99:02 dao_ack=false dodag_id=2001:db8::1
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:02 via={device} rpi=up
  - never: kind == echo_request and icmpv6.sequence != 9
    description: no forwarded echo request
    from: device
    for: 100 * slotframe
---
id: rpl-root-dao-with-dodag-id
title: A root accepts a DAO with a DODAGID
references: RFC 6550 §6.4
probe: {device: root}
steps:
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:01 via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:02 parent={peer} src=02:00:00:00:00:00:99:02 dao_ack=false dodag_id={device}
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:02 via={device} rpi=up
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
---
id: rpl-root-dao-with-padding
title: A root accepts a DAO with PadN and Pad1
references: RFC 6550 §6.7.1
probe: {device: root}
steps:
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:01 via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:02 parent={peer} src=02:00:00:00:00:00:99:02 dao_ack=false dao_options=010100.00
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:02 via={device} rpi=up
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
---
id: rpl-root-dao-with-unknown-option
title: A root accepts a DAO with an unknown option
references: RFC 6550 §6.7.1
probe: {device: root}
steps:
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:01 via={device} rpi=up sequence=9
  - name: control
    expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:02 parent={peer} src=02:00:00:00:00:00:99:02 dao_ack=false dao_options=7e02abcd
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:02 via={device} rpi=up
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: peer
    within: 100 * slotframe
    required: true
---
id: rpl-root-no-dao-ack-unless-asked
title: A root acknowledges only a DAO with the K flag
references: RFC 6550 §6.4.1
probe: {device: root, feature: DAO-ACKs, recommended: true}
steps:
  - perform: send {device} dao={peer} parent={device} dao_ack=true sequence=100
  - name: control
    expect: kind == dao_ack and rpl.sequence == 100
    description: a DAO-ACK
    from: device
    within: 100 * slotframe
  - perform: send {device} dao={peer} parent={device} dao_ack=false sequence=101
  - never: kind == dao_ack and rpl.sequence == 101
    description: no DAO-ACK
    from: device
    for: 100 * slotframe
---
id: rpl-root-route-loop
title: A root survives DAOs that form a loop
references: RFC 6550 §9.7
probe: {device: root}
steps:
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent={peer} src=02:00:00:00:00:00:99:01 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:02 parent=02:00:00:00:00:00:99:01 src=02:00:00:00:00:00:99:02 dao_ack=false
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: set backoff=off; send {device} dao=02:00:00:00:00:00:99:01 parent=02:00:00:00:00:00:99:02 src=02:00:00:00:00:00:99:01 dao_ack=false sequence=241
  - expect: kind == dao
    description: the DAO
    from: peer
    within: 100 * slotframe
    save: sent
  - expect: acknowledges(sent)
    description: its ACK
    from: device
    within: 100 * slotframe
  - perform: send 02:00:00:00:00:00:99:02 via={device} rpi=up
  - wait: 20 * slotframe
  - perform: frame {device} seq=77
  - expect: kind == ack and mac.seq == 77
    description: an ACK
    from: device
    within: 100 * slotframe
    required: true
---
id: rpl-root-keeps-dodag
title: A root does not adopt the configuration of another node
references: RFC 6550 §6.7.6
probe: {device: root}
steps:
  - perform: send link:{device} icmp=9b00.0000
  - name: control
    expect: kind == dio and has(rpl.config)
    description: a DIO
    from: device
    within: 5min
    save: first
  - perform: set dio_patch=27:0509; dio; dio link:{device}
  - wait: 30s + 200 * slotframe
  - perform: send link:{device} icmp=9b00.0000
  - expect: kind == dio and has(rpl.config)
    description: a DIO with the same configuration
    from: device
    within: 5min
    required: true
    assert:
      - rpl.config.interval_min == first.rpl.config.interval_min
      - rpl.version == first.rpl.version
---
id: rpl-source-route-mixed-prefixes
title: A router follows a source route whose addresses share few bytes
references: RFC 6554 §3
probe: {device: router}
steps:
  - perform: send 02:00:00:00:00:00:99:07 route={device}/{child}/02:00:00:00:00:00:99:01 lorh=false
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: child
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.route.segments_left == 2
      - owner(ipv6.route.hops[0]) == device
      - icmpv6.checksum == "ok"
---
id: rpl-source-route-middle
title: The second router of a source route finds the next address
references: RFC 6554 §4.2
probe: {device: multihomed}
steps:
  - perform: send 02:00:00:00:00:00:99:07 route={left}/{device}/{right} lorh=false
  - expect: kind == echo_request
    description: the forwarded echo request
    from: device
    to: right
    within: 100 * slotframe
    required: true
    assert:
      - ipv6.route.segments_left == 1
      - owner(ipv6.route.hops[1]) == device
      - icmpv6.checksum == "ok"
---
id: rpl-source-route-ends
title: The last node of a source route delivers the packet
references: RFC 6554 §4.2
probe: {device: multihomed}
steps:
  - perform: send {device} route={left} lorh=false
  - expect: kind == echo_reply
    description: an echo reply
    from: device
    within: 100 * slotframe
    required: true
    assert: len(icmpv6.data) == 16
---
id: rpl-no-parent-below-root-rank
title: A neighbour whose rank is below that of a root does not become the parent
references: RFC 6550 §8.2.2.2
probe: {device: multihomed, provoked_rules: [rpl.rank-above-root, rpl.join-metric-zero-only-at-root], recommended: true}
steps:
  - perform: set rank=65535; refresh-routes
    by: left
  - wait: 30s + 200 * slotframe
  - perform: set rank=1536; refresh-routes
    by: right
  - name: control
    expect: kind == dao and owner(rpl.transits[0].parent) == right
    description: a DAO that names right
    from: device
    to: right
    within: 5min + 500 * slotframe
  - wait: 30s + 200 * slotframe
  - perform: set rank=1; refresh-routes
    by: left
  - never: kind == dao and owner(rpl.transits[0].parent) == left
    description: no DAO that names left
    from: device
    for: 5min
