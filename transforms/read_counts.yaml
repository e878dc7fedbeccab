# Stored anchor counts, merged.
pipeline:
  type: chain
  transforms:
    - type: Create
      config: {elements: [examples/anchor_counts.tsv]}
    - type: ReadCounts
    - type: CountAnchors
      config: {min_count: 5}
    - type: WriteTable
      config: {path: read_counts.jsonl}

providers:
  - include: providers.yaml
