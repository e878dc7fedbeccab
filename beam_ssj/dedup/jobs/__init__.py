"""The feature's jobs, and the flags that they share."""

JOBS = {
    "cluster": "group documents that similar pairs connect",
    "dedup": "write the input without its near-duplicates",
}
