# Written by fabvet 0.1.0 from readings of 2026-01-01T00:01:00Z.
# SIMULATED readings: this describes no real cluster.
# Not verified: the readings are simulated. Checked on 18 of 18 nodes: nvlink, IMEX, ports, counters, probes. Swept 176 linked ports: states, rates, and counters on 176. Held the cabling of 18 hosts against their like.
# Managed by fabvet: ["nvlink", "infiniband", "flat"]
---
- topology: nvlink
  cluster_default: true
  block:
    block_sizes:
      - 18
    blocks:
      # health: degraded, 13 of 18 nodes usable, domain 9a45cd88-8d59-f0d6-0144-5b6a189663f5.32766
      #   sim-leaf-01-0 port 33 (cage 17/1) to sim-spine-01 port 1 (cage 1/1), 420 CRC-bearing errors in 60 s, towards sim-spine-01 (ib-crc-errors)
      #   sim0001: GPU 2 link 0, link_recovery_successful_events +30 in 60 s (nvlink-errors)
      #   sim0005: GPU 1, fabric registration failed: Insufficient Resources (nvlink-registration)
      #   sim0013: mlx5_3 to sim-leaf-01-3 port 13 (cage 7/1), link at 200 Gb/s (2X NDR), expected 400 Gb/s (ib-port-rate)
      #   sim0014: mlx5_3 to sim-leaf-01-3 port 14 (cage 7/2), 420 CRC-bearing errors in 60 s, towards the host (ib-crc-errors)
      #   sim0016: mlx5_1 to sim-leaf-01-1 port 16 (cage 8/2), sending only, as to sim0017 mlx5_1/1: 117.4 Gb/s, 30% of the 397 that the path can carry (probe-slow)
      #   scontrol update nodename=sim0014 state=drain reason="fabvet: ib-crc-errors"
      #   scontrol update nodename=sim0013 state=drain reason="fabvet: ib-port-rate"
      #   scontrol update nodename=sim0001 state=drain reason="fabvet: nvlink-errors"
      #   scontrol update nodename=sim0005 state=drain reason="fabvet: nvlink-registration"
      #   scontrol update nodename=sim0016 state=drain reason="fabvet: probe-slow"
      - block: block01
        nodes: sim[0001-0018]
- topology: infiniband
  cluster_default: false
  tree:
    switches:
      # sim-leaf-01-0, sim-leaf-01-1, sim-leaf-01-2, sim-leaf-01-3
      - switch: leaf01
        nodes: sim[0001-0018]
- topology: flat
  cluster_default: false
  flat: true
