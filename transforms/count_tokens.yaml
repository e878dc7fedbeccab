# How often each word occurs in the headlines.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Tokenize
    - type: CountTokens
    - type: WriteTable
      config: {path: count_tokens.jsonl}

providers:
  - include: providers.yaml
