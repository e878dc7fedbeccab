"""The feature's jobs, and the flags that they share."""

JOBS = {"index": "store documents, so that new ones can be checked against them"}

EXAMPLES = {"index": "--input examples/headlines.csv --threshold 0.3 --output headlines.index/"}
