name: lumbar_nerve_root_compression
body_part: lumbar_spine
description: A nerve root is compressed or impinged on.
grouping: levels
terms: [root, roots, nerve, nerves]
classes:
  present:
    - The nerve root is compressed.
    - The disc impinges on the traversing nerve root.
  absent:
    - The nerve root is not compressed.
    - No nerve root compression.
    - The disc abuts the nerve root without compressing it.
when_unmentioned: absent
