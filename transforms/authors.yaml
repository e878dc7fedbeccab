# Each contributor's share of a wiki's articles.
pipeline:
  type: chain
  transforms:
    - type: Create
      config: {elements: [examples/history.xml]}
    - type: Authors
      config: {by: contributor, namespaces: [0]}
    - type: WriteTable
      config: {path: authors.jsonl}

providers:
  - include: providers.yaml
