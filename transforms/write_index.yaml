# Stores the headlines in an index, for match_index.yaml.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: WriteIndex
      config: {path: headlines.index, threshold: 0.6, ngram: 1}

providers:
  - include: providers.yaml
