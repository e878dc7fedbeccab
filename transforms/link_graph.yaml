# How many links lead from one domain to another.
pipeline:
  type: chain
  transforms:
    - type: Create
      config: {elements: [examples/crawl.wat.gz]}
    - type: WatAnchors
    - type: LinkGraph
      config: {level: domain}
    - type: WriteTable
      config: {path: link_graph.jsonl}

providers:
  - include: providers.yaml
