# Similar headlines, in one step.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Tokenize
    - type: SimilarityJoin
      config: {threshold: 0.6}
    - type: WriteTable
      config: {path: similarity_join.jsonl}

providers:
  - include: providers.yaml
