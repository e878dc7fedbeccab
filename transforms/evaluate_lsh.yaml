# What one setting of LSH finds of the true pairs.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: EvaluateLsh
      config: {num_hashes: 20, rows_per_band: 2, threshold: 0.6}
    - type: WriteTable
      config: {path: evaluate_lsh.jsonl}

providers:
  - include: providers.yaml
