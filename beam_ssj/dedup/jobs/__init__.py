"""The feature's jobs, and the flags that they share."""

JOBS = {
    "cluster": "group documents that similar pairs connect",
    "dedup": "write the input without its near-duplicates",
}

EXAMPLES = {
    "cluster": "--input examples/headlines.csv --threshold 0.6 --output clusters.tsv",
    "dedup": "--input examples/headlines.csv --threshold 0.6 --output kept.csv"
    " --removed removed.tsv",
}
