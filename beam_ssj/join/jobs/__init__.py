"""The feature's jobs, and the flags that they share."""

JOBS = {
    "join": "find all pairs of similar documents, exactly",
    "preprocess": "write each document's distinct words, rarest first",
}

EXAMPLES = {
    "join": "--input examples/headlines.csv --threshold 0.6 --with_text --output pairs.tsv",
    "preprocess": "--input examples/headlines.csv --output sets.txt",
}
