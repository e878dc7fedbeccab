# Similar headlines, through an index.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Tokenize
    - type: FrequencyOrder
    - type: PrefixIndex
      config: {threshold: 0.6}
    - type: PairwiseJoin
      config: {threshold: 0.6}
    - type: WriteTable
      config: {path: prefix_index.jsonl}

providers:
  - include: providers.yaml
