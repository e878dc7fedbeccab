"""lm-eval's 13-grams of each document against those of the test items: TESTS SHARD..."""

import gzip
import importlib.util
import json
import multiprocessing
import runpy
import sys

# Only this file of it is run, so `pip install --no-deps lm-eval` is enough.
package = importlib.util.find_spec("lm_eval").submodule_search_locations[0]
module = runpy.run_path(f"{package}/decontamination/janitor.py")
janitor = module["Janitor"]()


def count_contaminated(shard):
    with gzip.open(shard) as lines:
        texts = (janitor.normalize_string(json.loads(line)["text"]) for line in lines)
        return sum(not janitor.dirt_ngrams.isdisjoint(module["word_ngrams"](t, 13)) for t in texts)


with open(sys.argv[1]) as items:
    for item in items:
        janitor.register_contaminant_python(json.loads(item)["text"])
with multiprocessing.get_context("fork").Pool() as pool:
    print(sum(pool.imap_unordered(count_contaminated, sys.argv[2:])), "documents")
