"""Dolma's deduper on lines, or on runs of N words: FOLDER [N]. It marks spans and cuts nothing.

Only its Rust library is loaded, so `pip install --no-deps dolma` is enough.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys
import tempfile

# Its S3 client is made even for local files, and would look for a cloud's metadata server.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1"}

folder, *run = sys.argv[1:]
package = importlib.util.find_spec("dolma").submodule_search_locations
spec = importlib.machinery.PathFinder.find_spec("dolma", package)
library = importlib.util.module_from_spec(spec)
spec.loader.exec_module(library)

paragraphs = {"attribute_name": "repeated", "paragraph_separator": "\n"}
if run:  # the whole text is then one paragraph, of which it reports only the repeated share
    by_ngram = {"ngram_length": int(run[0]), "stride": 0, "overlap_threshold": 0.0}
    paragraphs |= {"paragraph_separator": "\0", "by_ngram": by_ngram}
with tempfile.TemporaryDirectory() as scratch:
    settings = {
        "documents": [f"{folder}/*.gz"],
        "dedupe": {"name": "repeats", "paragraphs": paragraphs, "skip_empty": True},
        "bloom_filter": {
            "file": f"{scratch}/filter",
            "read_only": False,
            "size_in_bytes": 0,
            "estimated_doc_count": 200_000_000 if run else 30_000_000,
            "desired_false_positive_rate": 1e-4,
        },
        "work_dir": {"input": f"{scratch}/in", "output": f"{scratch}/out"},
        "processes": os.cpu_count(),
        "is_s3_volume": False,
        "compression": {"input": None, "output": None},
    }
    library.deduper_entrypoint(json.dumps(settings))
