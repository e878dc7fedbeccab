"""The feature's jobs, and the flags that they share."""

JOBS = {
    "cluster": "group documents that similar pairs connect",
    "dedup": "write the input without its near-duplicates",
    "passages": "cut repeated passages, lines or paragraphs out of documents",
    "decontaminate": "write the input without the documents that hold a test item",
}

EXAMPLES = {
    "cluster": "--input examples/headlines.csv --threshold 0.6 --output clusters.tsv",
    "dedup": "--input examples/headlines.csv --threshold 0.6 --output kept.csv"
    " --removed removed.tsv",
    "passages": "--input examples/shards --min_words 12 --output cut/ --mirror --removed cuts.tsv",
    "decontaminate": "--input examples/shards --against examples/quiz.jsonl"
    " --against_text_field question --output clean/ --mirror --removed leaks.tsv",
}
