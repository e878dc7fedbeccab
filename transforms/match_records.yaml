# Each product's two best matches in a catalogue.
pipeline:
  transforms:
    - type: ReadDocuments
      name: Shop
      config: {paths: examples/shop.csv, text_field: "*"}
    - type: ReadDocuments
      name: Catalogue
      config: {paths: examples/catalogue.csv, text_field: "*"}
    - type: MatchRecords
      input: {left: Shop, right: Catalogue}
      config: {top_k: 2}
    - type: WriteTable
      input: MatchRecords
      config: {path: match_records.jsonl}

providers:
  - include: providers.yaml
