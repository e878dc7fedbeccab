# The news without the passages that came before, each shard under its own name.
pipeline:
  type: chain
  transforms:
    - type: ReadDocuments
      config: &source {paths: examples/shards}
    - type: RemovePassages
      config: {min_words: 12}
    - type: WriteRecords
      config: {path: remove_passages/, source: *source, mirror: true}

providers:
  - include: providers.yaml
