# A page that shows what deduplication removes, and why.
pipeline:
  transforms:
    - type: ReadDocuments
      config: {paths: examples/headlines.csv}
    - type: Deduplicate
      input: ReadDocuments
      config: {threshold: 0.6, ngram: 1, with_findings: true}
    - type: WriteReport
      input: {findings: Deduplicate.findings, left: ReadDocuments}
      config: {path: write_report.html}

providers:
  - include: providers.yaml
