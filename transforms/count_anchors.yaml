# How many hosts use each anchor text.
pipeline:
  type: chain
  transforms:
    - type: Create
      config: {elements: [examples/crawl.wat.gz]}
    - type: WatAnchors
    - type: CountAnchors
      config: {count: hosts}
    - type: WriteTable
      config: {path: count_anchors.jsonl}

providers:
  - include: providers.yaml
