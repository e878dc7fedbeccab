# The revisions of a wiki's articles, as diffs.
pipeline:
  type: chain
  transforms:
    - type: Create
      config: {elements: [examples/history.xml]}
    - type: RevisionDiff
      config: {namespaces: [0]}
    - type: WriteTable
      config: {path: revision_diff.jsonl}

providers:
  - include: providers.yaml
