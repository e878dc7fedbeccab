"""The feature's job."""

JOBS = {"passages": "cut repeated passages, lines or paragraphs out of documents"}

EXAMPLES = {
    "passages": "--input examples/shards --min_words 12 --output cut/ --mirror --removed cuts.tsv",
}
