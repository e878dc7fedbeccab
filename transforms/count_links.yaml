# How many external links each page has.
pipeline:
  type: chain
  transforms:
    - type: Create
      config: {elements: [examples/crawl.wat.gz]}
    - type: WatPages
    - type: CountLinks
      config: {min_links: 1}
    - type: WriteTable
      config: {path: count_links.jsonl}

providers:
  - include: providers.yaml
