# site/ holds links into the repository, so that the pages' relative links work in both places.
site_name: beam_ssj
docs_dir: site
site_dir: build/site
strict: true
theme: readthedocs
hooks: [site/api_reference.py]
exclude_docs: |
  __pycache__/
  /api_reference.py
  /examples/shards/README.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: true
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            docstring_section_style: list
            # Arguments that belong together share a line, as in "id, text: ...".
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}

nav:
  - Home: README.md
  - Start here:
      - docs/tutorial.md
      - docs/settings.md
  - Tasks:
      - docs/dedup.md
      - docs/windows.md
      - docs/streams.md
      - docs/passages.md
      - docs/decontaminate.md
      - docs/stored-index.md
      - docs/resolve.md
      - docs/matching.md
      - docs/join.md
      - docs/lsh.md
      - docs/web.md
      - docs/revisions.md
      - docs/authors.md
  - Python:
      - docs/notebooks.md
      - docs/transforms.md
      - docs/api.md
  - Reference:
      - docs/jobs.md
      - docs/formats.md
      - docs/tokens.md
      - docs/output.md
      - docs/index-format.md
      - docs/glossary.md
  - Running at scale:
      - docs/runners.md
      - runners/flink/README.md
      - runners/spark/README.md
      - docs/dataflow.md
      - docs/scale.md
      - docs/benchmarks.md
  - For developers:
      - docs/developers/development.md
      - docs/developers/reading.md
      - docs/developers/join.md
      - docs/developers/dedup.md
      - docs/developers/streams.md
      - docs/developers/matching.md
      - docs/developers/resolve.md
      - docs/developers/miners.md
      - docs/developers/steps.md
      - docs/developers/local-runs.md
      - docs/developers/job-servers.md
      - docs/developers/internals.md
