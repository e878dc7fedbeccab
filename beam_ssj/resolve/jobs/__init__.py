"""The feature's job."""

JOBS = {"resolve": "find the records of a table that stand for the same thing, and merge them"}

EXAMPLES = {
    "resolve": "--input examples/customers.csv --output marked.csv --merged entities.csv"
    " --report entities.html"
}
