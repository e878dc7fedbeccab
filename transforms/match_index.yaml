# The best headline for each wire story. Run write_index.yaml first.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: {paths: examples/wire.csv, id_field: story, text_field: title}
    - type: MatchIndex
      config: {path: headlines.index, top_k: 1}
    - type: WriteTable
      config: {path: match_index.jsonl}

providers:
  - include: providers.yaml
