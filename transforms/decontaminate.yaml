# The news without the documents that hold a question of the quiz.
pipeline:
  transforms:
    - type: ReadDocuments
      name: News
      config: &source {paths: examples/shards}
    - type: ReadDocuments
      name: Quiz
      config: {paths: examples/quiz.jsonl, text_field: question}
    - type: Decontaminate
      input: {corpus: News, quiz: Quiz}
    - type: WriteRecords
      input: Decontaminate
      config: {path: decontaminate.jsonl, source: *source}

providers:
  - include: providers.yaml
