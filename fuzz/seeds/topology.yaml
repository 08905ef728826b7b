# Written by fabvet 0.1.0 from readings of unknown time.
# Managed by fabvet: ["nvlink", "infiniband"]
---
- topology: nvlink
  cluster_default: true
  block:
    block_sizes: [2, 4]
    blocks:
      # health: healthy, domain 00000000-0000-0000-0000-000000000001.32766
      #   spare: n3
      - block: block01
        nodes: n[1-3]
      - block: padding01
- topology: infiniband
  tree:
    switches:
      - switch: spine01
        children: leaf01
      - {switch: leaf01, nodes: "n[1-2]"}
# Ours.
- topology: t
  block: {block_sizes: [1], blocks: [{block: x, nodes: n1}]}
