# Similar headlines, with their texts.
pipeline:
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Tokenize
      input: ReadDocuments
    - type: SimilarityJoin
      input: Tokenize
      config: {threshold: 0.6}
    - type: AttachTexts
      input: {pairs: SimilarityJoin, left: ReadDocuments}
    - type: WriteTable
      input: AttachTexts
      config: {path: attach_texts.jsonl}

providers:
  - include: providers.yaml
