waivers:
  - rule: rpl.trickle-defaults
    when: interval_min == 12 and interval_doublings == 8 and redundancy == 0
    reason: DIOs announce a Trickle minimum, doublings and redundancy of 12, 8 and 0.
  - rule: rpl.trickle-at-most-doubles
    reason: There is no Trickle timer. A DIO is sent in each slotframe with a fixed probability.
  - rule: rpl.prefix-r-flag-has-address
    when: prefix_length == 64
    reason: The Prefix Information option has the R flag, but contains only the prefix.
  - rule: rpl.rank-step-at-most-9
    when: observed - parent_rank <= 43 * 256
    reason: The step of rank is 3 * ETX - 2, without the limit of 9. It is 10 on a new link, and 43 after 15 unacknowledged transmissions.
  - rule: dao.has-target
    reason: A node without children sends DAOs with no Target; the border router uses the source address.
  - rule: dao.targets-own-address
    when: prefix_length == 128 and not is_next_hop
    reason: The Target of a DAO is the sender's child; the border router uses the source address.
  - rule: dao.path-control-set
    reason: Path Control is always 0.
  - rule: rpl.rank-within-max-increase
    when: observed - lowest_rank <= 43 * 256
    reason: After a parent switch or on a lossy link, the rank increases by up to one step of 43, regardless of MaxRankIncrease.
  - rule: dao.follows-parent-change
    when: path_lifetime == 170
    reason: DAOs are sent at random times, and no event triggers one.
  - rule: dao.follows-new-version
    when: path_lifetime == 170
    reason: DAOs are sent at random times, and no event triggers one.
  - rule: dao.follows-dtsn
    when: path_lifetime == 170
    reason: DAOs are sent at random times, and no event triggers one.
  - rule: rpl.dtsn-follows-parent
    when: observed == 51
    reason: The DTSN is always 51.
