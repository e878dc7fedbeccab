"""The feature's jobs, and the flags that they share."""

JOBS = {
    "revisions": "turn a wiki history or web recaptures into diffs",
    "reconstruct": "rebuild the texts from diffs",
    "wikilinks": "list when each link appears in or leaves a wiki page",
}
