"""The feature's jobs, and the flags that they share."""

JOBS = {"join": "find all pairs of similar documents, exactly"}
