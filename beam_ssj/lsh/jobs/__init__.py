"""The feature's jobs, and the flags that they share."""

JOBS = {
    "lsh": "write the blocks of MinHash LSH",
    "evaluate": "measure one LSH setting against the true pairs",
    "sweep": "measure a grid of LSH settings, and pick the cheapest",
    "generate": "write random sentences to try settings on",
}
