# The headlines without their near-copies.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Deduplicate
      config: {threshold: 0.6, ngram: 1, keep: longest}
    - type: WriteTable
      config: {path: deduplicate.jsonl}

providers:
  - include: providers.yaml
