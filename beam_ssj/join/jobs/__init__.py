"""The feature's jobs, and the flags that they share."""

JOBS = {"preprocess": "write each document's distinct words, rarest first"}

EXAMPLES = {"preprocess": "--input examples/headlines.csv --output sets.txt"}
