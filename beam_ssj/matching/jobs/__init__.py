"""The feature's jobs, and the flags that they share."""

JOBS = {
    "join": "find all pairs of similar documents, exactly",
    "match": "find the records of two tables that stand for the same thing",
}

EXAMPLES = {
    "join": "--input examples/headlines.csv --threshold 0.6 --with_text --output pairs.tsv",
    "match": "--input examples/shop.csv --right examples/catalogue.csv --with_fields name"
    " --output matches.csv",
}
