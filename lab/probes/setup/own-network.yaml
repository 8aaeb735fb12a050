id: probe-setup
probe: {device: root}
steps:
  - expect: kind == eb
    description: the device starts a network
    from: device
    within: 1min
    repeat: 24
