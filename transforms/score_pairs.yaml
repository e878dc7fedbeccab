# How many of the known matches between headlines and stories a join finds.
pipeline:
  transforms:
    - type: ReadDocuments
      name: Headlines
      config: {paths: examples/headlines.csv}
    - type: ReadDocuments
      name: Stories
      config: {paths: examples/wire.csv, id_field: story, text_field: title}
    - type: Tokenize
      input: {left: Headlines, right: Stories}
    - type: SimilarityJoin
      input: {left: Tokenize.left, right: Tokenize.right}
      config: {threshold: 0.3}
    - type: ScorePairs
      input: {pairs: SimilarityJoin, left: Headlines, right: Stories}
      config: {gold: examples/gold.csv}
    - type: WriteTable
      input: ScorePairs
      config: {path: score_pairs.jsonl}

providers:
  - include: providers.yaml
