# Each headline's distinct words, rarest first.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Tokenize
    - type: FrequencyOrder
    - type: WriteTable
      config: {path: frequency_order.jsonl}

providers:
  - include: providers.yaml
