# The external links of a crawl.
pipeline:
  type: chain
  transforms:
    - type: Create
      config: {elements: [examples/crawl.wat.gz]}
    - type: WatAnchors
    - type: WriteTable
      config: {path: wat_anchors.jsonl}

providers:
  - include: providers.yaml
