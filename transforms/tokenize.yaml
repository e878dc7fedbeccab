# Each headline as its pairs of words.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Tokenize
      config: {ngram: 2, stopwords: [the, a]}
    - type: WriteTable
      config: {path: tokenize.jsonl}

providers:
  - include: providers.yaml
