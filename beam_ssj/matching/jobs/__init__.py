"""The feature's jobs, and the flags that they share."""

JOBS = {
    "match": "find the records of two tables that stand for the same thing",
}

EXAMPLES = {
    "match": "--input examples/shop.csv --right examples/catalogue.csv --with_fields name"
    " --output matches.csv",
}
