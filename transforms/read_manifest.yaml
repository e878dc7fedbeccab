# The external links of the files that a listing names.
pipeline:
  type: chain
  transforms:
    - type: Create
      config: {elements: [examples/wat.paths]}
    - type: ReadManifest
      config: {base: examples}
    - type: WatAnchors
    - type: WriteTable
      config: {path: read_manifest.jsonl}

providers:
  - include: providers.yaml
