"""The feature's jobs, and the flags that they share."""

JOBS = {
    "revisions": "turn a wiki history or web recaptures into diffs",
    "reconstruct": "rebuild the texts from diffs",
    "wikilinks": "list when each link appears in or leaves a wiki page",
    "authors": "name who first wrote each word of a wiki page",
}

EXAMPLES = {
    "revisions": "--input examples/history.xml --output diffs.parquet",
    "reconstruct": "--input diffs.parquet --at 2020-02-10 --output texts.jsonl",
    "wikilinks": "--input examples/history.xml --output changes.tsv",
    "authors": "--input examples/history.xml --by contributor --output -",
}
