# The headlines without their near-copies, written as they came.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Deduplicate
      config: {threshold: 0.6, ngram: 1}
    - type: WriteRecords
      config: {path: write_records.csv, source: {paths: examples/headlines.csv}}

providers:
  - include: providers.yaml
