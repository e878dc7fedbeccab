"""The feature's jobs, and the flags that they share."""

JOBS = {
    "anchors": "count the anchor texts of a crawl's external links",
    "links": "list a crawl's pages that have many external links",
    "aggregate": "merge earlier outputs of anchors, links or edges",
    "edges": "write a crawl's external links, or their graph",
}

EXAMPLES = {
    "anchors": "--input examples/crawl.wat.gz --output anchors.tsv",
    "links": "--input examples/crawl.wat.gz --output links.tsv",
    "aggregate": "--input examples/anchor_counts.tsv --min_count 5 --output merged.tsv",
    "edges": "--input examples/crawl.wat.gz --level domain --output graph.tsv",
}
