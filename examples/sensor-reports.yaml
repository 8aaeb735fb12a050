id: sensor-reports
title: Each sensor reports every 30 s, 99% arrive, and 95% within 2 s
roles: [sensor]
steps:
  - expect: kind == "udp" and owner(ipv6.src) == sensor
    from: sensor
    save: report
  - expect: acknowledges(report) and mac.sender == root()
    within: 20s
    let:
      latency: time_us - report.time_us
      hop_count: len(path(report)) - 1
summary:
  each: sensor
  where: sensor != root()
  assert:
    - longest_gap <= 33s
    - ratio(completed, exchanges) >= 99%
    - percentile(latency, 95%) <= 2s
    - max(hop_count) <= 4
