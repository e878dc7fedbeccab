# The recall and the cost of several settings of LSH.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: SweepLsh
      config: {min_rows: 2, max_rows: 3, runs: 2, threshold: 0.6}
    - type: WriteTable
      config: {path: sweep_lsh.jsonl}

providers:
  - include: providers.yaml
