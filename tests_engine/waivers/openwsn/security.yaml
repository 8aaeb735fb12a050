waivers:
  - rule: security.join-response-authenticated
    reason: OpenWSN's join proxy sends the Join Response to the pledge without link-layer security.
