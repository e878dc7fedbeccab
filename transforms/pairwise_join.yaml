# Similar headlines, by brute force.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Tokenize
    - type: PairwiseJoin
      config: {threshold: 0.6}
    - type: WriteTable
      config: {path: pairwise_join.jsonl}

providers:
  - include: providers.yaml
