# Similar headlines, through MinHash blocks.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Tokenize
    - type: LshBlock
      config: {threshold: 0.6}
    - type: PairwiseJoin
      config: {threshold: 0.6}
    - type: WriteTable
      config: {path: lsh_block.jsonl}

providers:
  - include: providers.yaml
