"""The feature's jobs, and the flags that they share."""

JOBS = {
    "anchors": "count the anchor texts of a crawl's external links",
    "links": "list a crawl's pages that have many external links",
    "aggregate": "merge earlier outputs of anchors or links",
    "edges": "write a crawl's external links, or their graph",
}
